import type { RequestListener } from 'node:http';
import cors from 'cors';

/** Goes ahead of both the short cut and the router, so that the two cannot differ. */
export function withCors(origins: readonly string[], listener: RequestListener): RequestListener {
  if (origins.length === 0) return listener;

  const allow = cors({
    origin: origins.includes('*') ? '*' : [...origins],
    methods: ['GET', 'HEAD', 'POST', 'PATCH', 'DELETE'],
    exposedHeaders: ['ETag', 'Cache-Status', 'Retry-After', 'Location'],
    maxAge: 7_200,
  });
  return (request, response) => {
    if (request.headers.origin === undefined) listener(request, response);
    else allow(request, response, () => listener(request, response));
  };
}

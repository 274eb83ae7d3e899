import { OutgoingMessage, type RequestListener } from 'node:http';
import cors from 'cors';

const middlewareFor = (origins: readonly string[]) =>
  cors({
    origin: origins.includes('*') ? '*' : [...origins],
    methods: ['GET', 'HEAD', 'POST', 'PATCH', 'DELETE'],
    exposedHeaders: ['ETag', 'Cache-Status', 'Retry-After', 'Location'],
    maxAge: 7_200,
  });

/** Goes ahead of Fastify, since a hook there would keep every route off the fast lane. */
export function withCors(origins: readonly string[], listener: RequestListener): RequestListener {
  if (origins.length === 0) return listener;
  const allow = middlewareFor(origins);
  return (request, response) => {
    if (request.headers.origin === undefined) listener(request, response);
    else allow(request, response, () => listener(request, response));
  };
}

/** For the fast lane: what the same middleware adds to a GET, so that the two cannot differ. */
export function corsHeaders(origins: readonly string[]): (origin: string) => Record<string, string> {
  const allow = middlewareFor(origins);
  return (origin) => {
    const response = new OutgoingMessage();
    if (origins.length > 0) allow({ method: 'GET', headers: { origin } }, response, () => {});
    return response.getHeaders() as Record<string, string>;
  };
}

import { OutgoingMessage, type RequestListener } from 'node:http';
import cors from 'cors';
import type { CorsHeaders } from 'nestjs-preheat';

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
  // Also with no Origin, or a shared cache would give that answer, which allows none, to a storefront.
  return (request, response) => allow(request, response, () => listener(request, response));
}

/** For the fast lane: what the same middleware adds to a GET, so that the two cannot differ. */
export function corsHeaders(origins: readonly string[]): CorsHeaders | undefined {
  if (origins.length === 0) return undefined;
  const allow = middlewareFor(origins);
  return (origin) => {
    const response = new OutgoingMessage();
    allow({ method: 'GET', headers: { origin } }, response, () => {});
    return response.getHeaders() as Record<string, string>;
  };
}

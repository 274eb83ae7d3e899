import type { RequestListener } from 'node:http';
import type { NestApplicationOptions } from '@nestjs/common';
import { type IEntryNestModule, NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type {
  FastifyError,
  FastifyInstance,
  FastifyReply,
  FastifyRequest,
  onRequestHookHandler,
} from 'fastify';
import { AdminGuard } from './admin.guard.js';
import { withCors } from './cors.js';
import { HttpSettings } from './http-settings.js';
import { serveOpenApi } from './openapi.js';
import { Problem } from './problem.js';

const BODY_LIMIT = 2 * 1024 * 1024;
const ROUTER_OPTIONS = {
  ignoreTrailingSlash: true,
  ignoreDuplicateSlashes: true,
  maxParamLength: 4_096, // Room for a long handle in any script, percent-encoded.
};

export interface HttpApp {
  app: NestFastifyApplication;
  /** For node's server: CORS, then Fastify's router. */
  listener: RequestListener;
}

/** Starts Nest on Fastify, with no port of its own. */
export async function createHttpApp(
  root: IEntryNestModule,
  options?: NestApplicationOptions,
): Promise<HttpApp> {
  const adapter = new FastifyAdapter({
    bodyLimit: BODY_LIMIT,
    routerOptions: ROUTER_OPTIONS,
    frameworkErrors: refuseUrl,
  });
  const fastify = adapter.getInstance<FastifyInstance>();
  acceptJson(fastify);

  const app = await NestFactory.create<NestFastifyApplication>(root, adapter, {
    ...options,
    bodyParser: false,
  });
  const settings = app.get(HttpSettings);
  guardAdminBodies(fastify, new AdminGuard(settings));
  serveOpenApi(app);
  await app.init();
  await fastify.ready();

  const listener = withCors(settings.corsOrigins, (request, response) => fastify.routing(request, response));
  return { app, listener };
}

function refuseUrl(error: FastifyError, _request: FastifyRequest, reply: FastifyReply): void {
  new Problem(error.statusCode ?? 400, error.message).send(reply.hijack().raw);
}

/** Nest's guards run after the body is parsed, and a stranger's body should not be read at all. */
function guardAdminBodies(fastify: FastifyInstance, guard: AdminGuard): void {
  const admit: onRequestHookHandler = (_request, reply, done) => {
    guard.admit(reply);
    done();
  };
  fastify.addHook('onRoute', (route) => {
    if (route.method === 'GET' || route.method === 'HEAD' || !route.url.startsWith('/admin/')) return;
    route.onRequest = [admit, route.onRequest ?? []].flat();
  });
}

/** Many clients send their JSON content type with every request, a DELETE with no body included. */
function acceptJson(fastify: FastifyInstance): void {
  const parse = fastify.getDefaultJsonParser('error', 'error');
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser<string>(
    ['application/json', 'application/merge-patch+json'],
    { parseAs: 'string' },
    (request, body, done) => (body === '' ? done(null) : void parse(request, body, done)),
  );
}

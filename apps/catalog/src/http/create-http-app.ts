import type { RequestListener, Server } from 'node:http';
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
import { AnswerServer } from 'nestjs-preheat';
import { AdminGuard } from './admin.guard.js';
import { corsHeaders, withCors } from './cors.js';
import { HttpSettings } from './http-settings.js';
import { acceptJson, BODY_LIMIT } from './json-bodies.js';
import { serveOpenApi } from './openapi.js';
import { Problem } from './problem.js';

const ROUTER_OPTIONS = {
  ignoreTrailingSlash: true,
  ignoreDuplicateSlashes: true,
  maxParamLength: 4_096, // Room for a long handle in any script, percent-encoded.
};

export interface HttpApp {
  app: NestFastifyApplication;
  /** For node's server: CORS, then Fastify's router. */
  listener: RequestListener;
  /** Puts the fast lane in front of a server that passes its requests to `listener`. */
  attach: (server: Server) => void;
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
  // Plugins load their code now, and not in the middle of the warm-up that `init` begins.
  await fastify.after();
  await app.init();
  await fastify.ready();

  const listener = withCors(settings.corsOrigins, (request, response) => fastify.routing(request, response));
  const cors = corsHeaders(settings.corsOrigins);
  return { app, listener, attach: (server) => app.get(AnswerServer).attach(server, { cors }) };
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

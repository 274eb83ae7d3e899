import type { IncomingMessage, ServerResponse } from 'node:http';
import { posix } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import { DiscoveryService, MetadataScanner, Reflector } from '@nestjs/core';
import createRouter from 'find-my-way';
import { type AnswerWriter, AnswerWriters, DeliveryOf } from './answer-writer.js';
import type { Read, ReadRequest } from './read-route.js';

/** Shared with Fastify's router, so that the two read a path alike. */
export const ROUTER_OPTIONS = {
  ignoreTrailingSlash: true,
  ignoreDuplicateSlashes: true,
  maxParamLength: 4_096, // Room for a long handle in any script, percent-encoded.
};

type ReadMethod = (request: ReadRequest) => Read;

interface Route {
  read: ReadMethod;
  writer: AnswerWriter;
}

/**
 * Answers every `@ReadRoute` straight from node's server. On a hit, Nest and Fastify would cost more than
 * all the rest, so this calls the same controller method and the same writer without them.
 */
@Injectable()
export class ShortCut implements OnModuleInit {
  private readonly router = createRouter(ROUTER_OPTIONS);

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly scanner: MetadataScanner,
    private readonly reflector: Reflector,
    private readonly writers: AnswerWriters,
  ) {}

  onModuleInit(): void {
    for (const { instance } of this.discovery.getControllers()) {
      this.addRoutesOf(instance as Record<string, ReadMethod>);
    }
  }

  /** False leaves the request to the router. */
  answer(request: IncomingMessage, response: ServerResponse): boolean {
    if (request.method !== 'GET' && request.method !== 'HEAD') return false;
    const match = this.router.find('GET', request.url ?? '/');
    if (!match?.store) return false;

    const { read, writer } = match.store as Route;
    try {
      const answer = read({ params: match.params, query: match.searchParams });
      if (answer instanceof Promise) {
        answer
          .then((loaded) => writer.send(request, response, loaded))
          .catch((error: unknown) => writer.fail(request, response, error));
      } else {
        writer.send(request, response, answer);
      }
    } catch (error) {
      writer.fail(request, response, error);
    }
    return true;
  }

  private addRoutesOf(controller: Record<string, ReadMethod>): void {
    const prefix = this.reflector.get<string>(PATH_METADATA, controller.constructor);
    for (const name of this.scanner.getAllMethodNames(Object.getPrototypeOf(controller) as object)) {
      const method = controller[name];
      const delivery = method && this.reflector.get(DeliveryOf, method);
      if (!delivery) continue;

      const path = posix.resolve('/', prefix, `./${this.reflector.get<string>(PATH_METADATA, method)}`);
      const route: Route = { read: method.bind(controller), writer: this.writers.of(delivery) };
      this.router.on('GET', path, () => undefined, route);
    }
  }
}

import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import { IMPORTS_PATH, ImportsController } from './imports.controller.js';
import { Uploads } from './uploads.js';

const UNREAD = 'application/x-preheat-upload';

@Module({ controllers: [ImportsController], providers: [Uploads] })
export class ImportModule {
  /** Clients label a file with any type, JSON included. On this route, Fastify is to leave them all unread. */
  constructor({ httpAdapter }: HttpAdapterHost<FastifyAdapter>) {
    const fastify = httpAdapter.getInstance<FastifyInstance>();
    fastify.addContentTypeParser(UNREAD, (_request, _body, done) => done(null));
    fastify.addHook('onRoute', (route) => {
      if (route.url !== IMPORTS_PATH) return;
      route.onRequest = (request, _reply, done) => {
        request.headers = { 'content-type': UNREAD };
        done();
      };
    });
  }
}

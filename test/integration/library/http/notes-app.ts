import type { Server } from 'node:http';
import {
  Body,
  Controller,
  Get,
  type INestApplication,
  type ModuleMetadata,
  type NestApplicationOptions,
  Param,
  Post,
  Query,
  UseGuards,
} from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { Cache, Cached, type ReadyAnswer, ReadyBody, SendAnswer } from 'nestjs-preheat';
import { PreheatTestingModule, type PreheatTestingOptions } from 'nestjs-preheat/testing';
import { parsedBy, RawClient } from '../../../support/raw-client.js';

export const FRAMEWORKS = ['Express', 'Fastify'] as const;
export const ADAPTERS = { Express: ExpressAdapter, Fastify: FastifyAdapter };
export const NOBODY = { canActivate: () => false };

/** Note n has n characters. There is no note 0. */
@Cached({ name: 'note', key: 'integer' })
export class NoteCache extends Cache<number | string, { text: string }> {
  override async load(lengths: readonly number[]) {
    return new Map(lengths.filter((n) => n > 0 && n < 1e6).map((n) => [n, { text: 'x'.repeat(n) }]));
  }
}

@Controller('notes')
export class NotesController {
  calls = 0;
  next: () => ReadyAnswer | Promise<ReadyAnswer> = () => ({ source: 'memory', body: new ReadyBody('1') });

  constructor(private readonly notes: NoteCache) {}

  @Get('search')
  @UseGuards(NOBODY)
  search() {
    return 'private';
  }

  @Get('staged')
  @SendAnswer({ lane: true })
  staged() {
    this.calls++;
    return this.next();
  }

  @Get('echo/:word')
  @SendAnswer({ lane: true, headers: { 'X-Echo': 'yes' } })
  echo(@Query() query: object, @Param() params: object, @Query('a') a: unknown) {
    return { source: 'memory', body: new ReadyBody(JSON.stringify({ params, query, a })) };
  }

  @Get(':id')
  @SendAnswer({ lane: true, absent: new ReadyBody('"No such note"') })
  find(@Param('id') id: string) {
    return this.notes.read(id);
  }

  @Post()
  create(@Body() body: unknown) {
    return { body };
  }
}

export interface Setup extends ModuleMetadata {
  adapter?: () => ExpressAdapter | FastifyAdapter;
  nest?: NestApplicationOptions;
  host?: string;
  options?: PreheatTestingOptions;
  configure?: (app: INestApplication) => unknown;
}

export async function startNotes(
  framework: (typeof FRAMEWORKS)[number],
  {
    host = '127.0.0.1',
    adapter,
    nest,
    options,
    configure,
    imports = [],
    controllers = [],
    providers = [],
  }: Setup = {},
) {
  const module = await Test.createTestingModule({
    imports: [PreheatTestingModule.forRoot({ entities: [], ...options }), ...imports],
    providers: [NoteCache, ...providers],
    controllers: [...controllers, NotesController],
  }).compile();
  const app = module.createNestApplication(adapter?.() ?? new ADAPTERS[framework](), nest);
  const warnings: string[] = [];
  app.useLogger({ log() {}, error() {}, warn: (message: string) => warnings.push(message) });
  await configure?.(app);
  await app.listen(0, host);
  const server = app.getHttpServer() as Server;

  /** A connection moves to the lane once Node has answered twice on it. */
  const connect = async (target = '/notes/1') => {
    const client = await RawClient.to(server);
    await client.ask(target);
    await client.ask(target);
    return client;
  };
  const isOnLane = async (client: RawClient, target: string, method = 'GET') => {
    await client.ask(target, {}, method);
    const before = parsedBy(server);
    await client.ask(target, {}, method);
    return parsedBy(server) === before;
  };
  const stop = async () => {
    server.closeAllConnections();
    await app.close();
  };
  return { app, server, warnings, connect, isOnLane, stop, notes: app.get(NotesController) };
}

export type Notes = Awaited<ReturnType<typeof startNotes>>;

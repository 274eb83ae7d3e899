import { once } from 'node:events';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import {
  type CallHandler,
  ConflictException,
  Controller,
  Get,
  Head,
  Header,
  Headers,
  type INestApplication,
  type MiddlewareConsumer,
  Module,
  Param,
  ParseIntPipe,
  Scope,
  UseGuards,
  UseInterceptors,
  VersioningType,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { type ReadyAnswer, ReadyBody, SendAnswer } from 'nestjs-preheat';
import { eventually } from '../../../support/index.js';
import { parsedBy, RawClient, requestFor } from '../../../support/raw-client.js';
import { ADAPTERS, FRAMEWORKS, NOBODY, type Notes, type Setup, startNotes } from './notes-app.js';

const ANSWER: ReadyAnswer = { source: 'memory', body: new ReadyBody('"ready"') };
const EVERYBODY = { canActivate: () => true };
const WATCHER = { intercept: (_: unknown, next: CallHandler) => next.handle() };
const middleware = (_request: unknown, _response: unknown, next: () => void) => next();
const named = (name: string) => Object.defineProperty(middleware.bind(null), 'name', { value: name });
const OnLane = () => SendAnswer({ lane: true });

const Wrapped = (): MethodDecorator => (_prototype, _name, descriptor: PropertyDescriptor) => {
  const method = descriptor.value;
  descriptor.value = function (...parameters: unknown[]) {
    return method.apply(this, parameters);
  };
};

// prettier-ignore
@Controller('barred')
class BarredController {
  @Get('guard') @UseGuards(EVERYBODY) @OnLane() guard() { return ANSWER; }
  @Get('early-guard') @OnLane() @UseGuards(EVERYBODY) earlyGuard() { return ANSWER; }
  @Get('interceptor') @UseInterceptors(WATCHER) @OnLane() interceptor() { return ANSWER; }
  @Get('pipe/:id') @OnLane() pipe(@Param('id', ParseIntPipe) _id: number) { return ANSWER; }
  @Get('header') @Header('X-A', 'b') @OnLane() header() { return ANSWER; }
  @Get('headers') @OnLane() headers(@Headers('host') _host: string) { return ANSWER; }
  @Get('wrapped') @Wrapped() @OnLane() wrapped() { return ANSWER; }
  @Get('unasked') @SendAnswer() unasked() { return ANSWER; }
  @Get('rival/:id') @UseGuards(NOBODY) rival() { return 'private'; }
  @Get('closing') @SendAnswer({ lane: true, headers: { Connection: 'keep-alive' } }) closing() { return ANSWER; }
  @Head('head/:id') @OnLane() head() { return ANSWER; }
  @Get('head/:id') @UseGuards(NOBODY) body() { return 'private'; }
  @Get(':id/rival') @OnLane() open() { return ANSWER; }
}

// prettier-ignore
@Controller('guarded') @UseGuards(EVERYBODY)
class GuardedController { @Get() @OnLane() find() { return ANSWER; } }

// prettier-ignore
@Controller({ path: 'scoped', scope: Scope.REQUEST })
class ScopedController { @Get() @OnLane() find() { return ANSWER; } }

@Controller('labelled')
class LabelledController {
  answer = ANSWER;

  @Get()
  @SendAnswer({
    lane: true,
    headers: {
      'cache-control': 'max-age=60',
      'Content-Type': 'text/csv',
      Vary: 'X-Shop',
      ETag: '"own"',
      'content-length': '1',
      'x-powered-by': 'Us',
      'Keep-Alive': 'timeout=1',
    },
  })
  find() {
    return this.answer;
  }
}

@Module({})
class MiddlewareModule {
  configure = (consumer: MiddlewareConsumer) => consumer.apply(middleware).forRoutes('notes');
}

describe.each(FRAMEWORKS)('on %s', (framework) => {
  describe('the fast lane', () => {
    let notes: Notes;
    beforeAll(async () => {
      notes = await startNotes(framework, {
        controllers: [BarredController, GuardedController, ScopedController, LabelledController],
      });
    });
    afterAll(() => notes.stop());

    it('takes hits, misses, 404s, 304s and HEAD', async () => {
      const client = await notes.connect();
      const { etag = '' } = (await client.ask('/notes/1', {}, 'HEAD')).headers;
      const before = parsedBy(notes.server);

      expect([
        await client.ask('/notes/3'),
        await client.ask('/notes/3'),
        await client.ask('/notes/0'),
        await client.ask('/notes/1', { 'If-None-Match': etag }),
        await client.ask('/notes/3', {}, 'HEAD'),
      ]).toMatchObject([
        { status: 200, body: '{"text":"xxx"}', headers: { 'cache-status': 'preheat; fwd=miss' } },
        { status: 200, body: '{"text":"xxx"}', headers: { 'cache-status': 'preheat; hit; detail=memory' } },
        { status: 404, body: '"No such note"' },
        { status: 304, body: '' },
        { status: 200, body: '', headers: { 'content-length': '14' } },
      ]);
      expect(parsedBy(notes.server)).toBe(before);
    });

    it('gets a connection back straight after another route or a body', async () => {
      const client = await notes.connect();
      const before = parsedBy(notes.server);

      await client.ask('/nope');
      await client.ask('/notes/1');
      client.send(
        `${requestFor('/notes', { 'Content-Type': 'application/json', 'Content-Length': '2' }, 'POST')}{}`,
      );
      await client.until(() => client.answers.length === 1);
      client.send(requestFor('/notes/1'));
      await client.until(() => client.answers.length === 2);

      expect(client.answers.map(({ status }) => status)).toEqual([201, 200]);
      expect(parsedBy(notes.server) - before).toBe(2);
    });

    it('never lets a parameter shadow a guarded route', async () => {
      const client = await notes.connect();
      expect(await notes.isOnLane(client, '/barred/7/rival')).toBe(true);

      for (const path of ['/notes/search', '/barred/rival/rival'])
        expect((await client.ask(path)).status).toBe(403);
    });

    it('never answers a GET from a HEAD route', async () => {
      const client = await notes.connect();
      expect(await notes.isOnLane(client, '/barred/head/7', 'HEAD')).toBe(true);

      expect((await client.ask('/barred/head/7')).status).toBe(403);
    });

    it.each([
      ['/barred/closing', 'it sets the Connection header'],
      ['/barred/guard', 'it has a guard'],
      ['/barred/early-guard', 'it has a guard'],
      ['/guarded', 'it has a guard'],
      ['/barred/interceptor', 'it has an interceptor'],
      ['/barred/pipe/1', 'it has a pipe'],
      ['/barred/header', 'it has @Header()'],
      ['/barred/headers', 'it takes more than'],
      ['/barred/wrapped', 'another decorator'],
      ['/scoped', 'request-scoped'],
    ])('leaves %s alone, and says that %s', async (path, reason) => {
      const client = await notes.connect();

      expect(await notes.isOnLane(client, path)).toBe(false);
      expect(await client.ask(path)).toMatchObject({ status: 200, body: '"ready"' });
      expect(notes.warnings.splice(0)).toEqual([expect.stringContaining(reason)]);
    });

    it.each([
      ['memory', 'max-age=60'],
      ['stale', 'no-store'],
    ] as const)(
      "sends a route's own headers as Node does, for an answer from %s",
      async (source, sharing) => {
        notes.app.get(LabelledController).answer = { ...ANSWER, source };
        const fromNode = await (await RawClient.to(notes.server)).ask('/labelled');
        const client = await notes.connect('/labelled');

        expect(await notes.isOnLane(client, '/labelled')).toBe(true);
        expect(await client.ask('/labelled')).toEqual(fromNode);
        expect(fromNode.headers).toMatchObject({
          'cache-control': sharing,
          'content-type': 'text/csv',
          etag: ANSWER.body?.etag,
          vary: 'Accept-Encoding, X-Shop',
        });
      },
    );

    it('leaves a route that did not ask for it alone', async () => {
      expect(await notes.isOnLane(await notes.connect(), '/barred/unasked')).toBe(false);
    });

    it.each<[string, () => ReadyAnswer | Promise<ReadyAnswer>, number]>([
      ['a rejection', () => Promise.reject(new ConflictException()), 409],
      ['an absence', () => ({ source: 'memory', body: undefined }), 404],
      ['a long body', () => ({ source: 'memory', body: new ReadyBody('1'.repeat(300_000)) }), 200],
    ])('leaves %s to the framework, without calling the method again', async (_, next, status) => {
      notes.notes.next = () => ANSWER;
      const client = await notes.connect('/notes/staged');
      Object.assign(notes.notes, { next, calls: 0 });

      expect([(await client.ask('/notes/staged')).status, notes.notes.calls]).toEqual([status, 1]);
    });

    it('passes an upgraded connection through', async () => {
      notes.server.once('upgrade', (_request, socket) => {
        socket.write('HTTP/1.1 101 Switching Protocols\r\n\r\n');
        socket.on('data', (bytes: Buffer) => socket.end(`heard ${bytes.toString()}`));
      });
      const client = await notes.connect();

      client.send(requestFor('/notes/1', { Connection: 'Upgrade', Upgrade: 'echo' }));
      await client.until(() => client.answers.length === 1);
      client.send(requestFor('/notes/1'));
      await client.until(() => false);

      expect(client.answers).toMatchObject([{ status: 101, body: `heard ${requestFor('/notes/1')}` }]);
    });
  });

  describe('an application', () => {
    let notes: Notes;
    afterEach(() => notes.stop());

    const hook = (app: INestApplication) => {
      const instance = app.getHttpAdapter().getInstance();
      if (framework === 'Express') instance.param('id', middleware);
      else instance.addHook('preHandler', middleware);
    };

    const addTo = (instance: any, added = middleware) =>
      framework === 'Express' ? instance.use(added) : instance.addHook('onRequest', added);
    const withEarlyMiddleware = () => {
      const adapter = new ADAPTERS[framework]();
      addTo(adapter.getInstance());
      return adapter;
    };
    const ownAdapter = () =>
      new (class extends (ADAPTERS[framework] as any) {
        constructor() {
          super();
          addTo(this.getInstance());
        }
      })() as never;
    const impostor = (app: INestApplication) =>
      addTo(
        app.getHttpAdapter().getInstance(),
        Object.assign(named('runMiddie'), { toString: () => 'this.onRequestHook' }),
      );

    it.each<[string, Setup]>([
      ['the lane switched off', { options: { http: { lane: false } } }],
      ['a global guard', { configure: (app) => app.useGlobalGuards(EVERYBODY) }],
      ['a provided guard', { providers: [{ provide: APP_GUARD, useValue: EVERYBODY }] }],
      ['a global pipe', { configure: (app) => app.useGlobalPipes({ transform: (value) => value }) }],
      ['a global interceptor', { configure: (app) => app.useGlobalInterceptors(WATCHER) }],
      ['middleware', { configure: (app) => app.use(middleware) }],
      ...['query', 'expressInit', 'jsonParser', 'urlencodedParser'].map((name): [string, Setup] => [
        `middleware named ${name}`,
        { configure: (app) => app.use(named(name)) },
      ]),
      ['middleware from before Nest was started', { adapter: withEarlyMiddleware }],
      ['an adapter that adds middleware', { adapter: ownAdapter }],
      ["a hook that poses as Nest's", { configure: impostor }],
      ['middleware from a module', { imports: [MiddlewareModule] }],
      ["a hook of the framework's", { configure: hook }],
      ['CORS', { configure: (app) => app.enableCors() }],
      ['security headers', { configure: (app) => app.useSecurityHeaders() }],
      ['a listener of its own', { configure: (app) => void app.getHttpServer().on('request', () => {}) }],
      [
        'versions by header',
        { configure: (app) => app.enableVersioning({ type: VersioningType.HEADER, header: 'V' }) },
      ],
    ])('with %s has no route on the lane', async (_, setup) => {
      notes = await startNotes(framework, setup);

      expect(await notes.isOnLane(await notes.connect(), '/notes/1')).toBe(false);
    });

    it("with Nest's own options for bodies and shutdown has its routes on the lane", async () => {
      notes = await startNotes(framework, {
        nest: { rawBody: true, forceCloseConnections: true, return503OnClosing: true },
        configure: (app: any) => app.useBodyParser(framework === 'Express' ? 'text' : 'text/csv'),
      });

      expect(await notes.isOnLane(await notes.connect(), '/notes/1')).toBe(true);
    });

    it('with a prefix and versions in the path has its routes on the lane there', async () => {
      const versioning = { type: VersioningType.URI, defaultVersion: '2' } as const;
      notes = await startNotes(framework, {
        configure: (app) => app.setGlobalPrefix('api').enableVersioning(versioning),
      });
      const client = await notes.connect('/api/v2/notes/1');

      expect(await notes.isOnLane(client, '/api/v2/notes/1')).toBe(true);
      expect((await client.ask('/notes/1')).status).toBe(404);
    });

    it('ends an idle connection on the lane at the keep-alive timeout, but not one that waits', async () => {
      notes = await startNotes(framework);
      notes.server.keepAliveTimeout = 1;
      const [waiting, idle] = [await notes.connect('/notes/staged'), await notes.connect()];
      await idle.ask('/notes/1');
      notes.notes.next = () => idle.until(() => false).then(() => ANSWER);

      expect(await waiting.ask('/notes/staged')).toMatchObject({ status: 200 });
      expect(idle.socket.closed).toBe(true);
    });

    it('whose server closes ends idle connections, and answers a request that waits on the lane', async () => {
      notes = await startNotes(framework);
      const [waiting, idle] = [await notes.connect('/notes/staged'), await notes.connect()];
      Object.assign(notes.notes, { next: () => idle.until(() => false).then(() => ANSWER), calls: 0 });
      const answer = waiting.ask('/notes/staged');
      await eventually(() => notes.notes.calls === 1);

      const closed = once(notes.server.close(), 'close');

      expect(await answer).toMatchObject({ status: 200, body: '"ready"' });
      waiting.socket.end();
      await closed;
    });
  });
});

it('leaves a route alone whose handler a Fastify plugin has wrapped', async () => {
  const wrap = (route: any) => {
    const { handler } = route;
    route.handler = (...parameters: unknown[]) => handler(...parameters);
  };
  const notes = await startNotes('Fastify', {
    configure: (app) => void app.getHttpAdapter().getInstance().addHook('onRoute', wrap),
  });

  const isOnLane = await notes.isOnLane(await notes.connect(), '/notes/1').finally(notes.stop);

  expect(isOnLane).toBe(false);
});

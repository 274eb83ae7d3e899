import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import {
  type CanActivate,
  Controller,
  type ExecutionContext,
  Get,
  type INestApplication,
  Param,
  Req,
  Res,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { Cache, Cached, HttpErrorsInterceptor, Responder, SendAnswer } from 'nestjs-preheat';
import { MemoryChangeLog, PreheatTestingModule } from 'nestjs-preheat/testing';
import { eventually } from '../../support/index.js';

const [SMALL, LARGE, ABSENT, UNREACHABLE] = [1, 100_000, 0, -1];

@Cached({ name: 'note', key: 'integer' })
class NoteCache extends Cache<number | string, { text: string }> {
  override async load(lengths: readonly number[]) {
    if (lengths.includes(UNREACHABLE))
      throw Object.assign(new Error('at db.internal'), { code: 'ECONNREFUSED' });
    return new Map(lengths.filter(Boolean).map((length) => [length, { text: 'x'.repeat(length) }]));
  }
}

class MembersOnly implements CanActivate {
  canActivate = (context: ExecutionContext) => 'authorization' in context.switchToHttp().getRequest().headers;
}

const responder = new Responder();

@Controller()
class NotesController {
  constructor(private readonly notes: NoteCache) {}

  @Get('decorated/:id')
  @SendAnswer()
  decorated(@Param('id') id: string) {
    return this.notes.read(id);
  }

  @Get('raw/:id')
  async raw(@Param('id') id: string, @Req() request, @Res() response) {
    const answer = await this.notes.read(id);
    response.hijack?.();
    responder.send(request.raw ?? request, response.raw ?? response, answer);
  }

  @SendAnswer({ noStore: true })
  @UseGuards(MembersOnly)
  @Get('private')
  mine() {
    return this.notes.read(SMALL);
  }

  @Get('value/:id')
  @UseInterceptors(HttpErrorsInterceptor)
  value(@Param('id') id: string) {
    return this.notes.get(id);
  }

  @Get('mistaken')
  @SendAnswer()
  mistaken() {
    return this.notes.get(SMALL);
  }
}

describe.each([
  ['Express', () => new ExpressAdapter()],
  ['Fastify', () => new FastifyAdapter()],
])('on %s', (_, adapter) => {
  let app: INestApplication;
  let url: string;
  const errors: unknown[] = [];
  const get = (path: string, headers = {}, method = 'GET') => fetch(`${url}/${path}`, { headers, method });

  beforeAll(async () => {
    const imports = [PreheatTestingModule.forRoot({ entities: [] })];
    const module = await Test.createTestingModule({
      imports,
      providers: [NoteCache],
      controllers: [NotesController],
    }).compile();
    app = module.createNestApplication(adapter(), { forceCloseConnections: true });
    app.useLogger({ log() {}, warn() {}, error: (error) => errors.push(error) });
    app.enableCors({ origin: ['https://shop.example'] });
    await app.listen(0, '127.0.0.1');
    url = await app.getUrl();
  });
  afterAll(() => app.close());

  describe.each(['decorated', 'raw'])('a %s route', (route) => {
    it.each([
      [SMALL, 'identity', null],
      [SMALL, 'gzip', 'gzip'],
      [LARGE + route.length, 'br, gzip', 'gzip'],
    ])(
      'sends %d characters to a client that accepts %s, and then a 304',
      async (length, accepted, encoding) => {
        const headers = { 'accept-encoding': accepted };
        const first = await get(`${route}/${length}`, headers);
        expect(await first.json()).toEqual({ text: 'x'.repeat(length) });
        expect(first.headers.get('content-encoding')).toBe(encoding);
        expect(first.headers.get('content-type')).toBe('application/json; charset=utf-8');

        const etag = first.headers.get('etag');
        const again = await get(`${route}/${length}`, { ...headers, 'if-none-match': `"other", W/${etag}` });
        const head = await get(`${route}/${length}`, headers, 'HEAD');

        expect([again.status, head.status]).toEqual([304, 200]);
        for (const response of [again, head]) {
          expect(await response.text()).toBe('');
          expect(Object.fromEntries(response.headers)).toMatchObject({
            etag,
            'cache-control': 'no-cache',
            'cache-status': 'preheat; hit; detail=memory',
          });
        }
        expect(errors).toEqual([]);
      },
    );

    it('gives a 404, which nobody may keep, for an absent key', async () => {
      const { status, headers } = await get(`${route}/${ABSENT}`);

      expect([status, headers.get('cache-control')]).toEqual([404, 'no-store']);
    });
  });

  it("keeps the application's guards and CORS headers", async () => {
    const { status, headers } = await get('private', { authorization: 'me', origin: 'https://shop.example' });

    expect([status, (await get('private')).status]).toEqual([200, 403]);
    expect(Object.fromEntries(headers)).toMatchObject({
      'access-control-allow-origin': 'https://shop.example',
      'cache-control': 'no-store',
      vary: 'Accept-Encoding, Origin',
    });
  });

  it.each(['decorated', 'value'])(
    'a %s route gives 400 for a bad key and 503 in an outage',
    async (route) => {
      const [malformed, down] = [await get(`${route}/1.5`), await get(`${route}/${UNREACHABLE}`)];

      expect(await malformed.json()).toMatchObject({
        statusCode: 400,
        message: expect.stringContaining('"1.5" is not a whole number'),
      });
      expect([down.status, down.headers.get('retry-after')]).toEqual([503, '1']);
      expect(await down.text()).not.toContain('db.internal');
    },
  );

  it('says what a route must return', async () => {
    expect((await get('mistaken')).status).toBe(500);
    expect(String(errors.pop())).toContain('NotesController.mistaken has @SendAnswer(), so it must return');
  });

  it('marks a stale answer, and lets nobody keep it', async () => {
    app.get(MemoryChangeLog).isReachable = false;

    await eventually(async () => {
      expect(Object.fromEntries((await get(`decorated/${SMALL}`)).headers)).toMatchObject({
        'cache-status': 'preheat; hit; detail=stale',
        'cache-control': 'no-store',
      });
    });
  });
});

// A library user's guarded route, on the framework that FRAMEWORK names and the cache that PEER names.
import { Controller, type ExecutionContext, Get, Module, Param, Res, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Cache, Cached, Json, PreheatModule, SendAnswer } from 'nestjs-preheat';
import pg from 'pg';
import { POOL_SIZE } from '../harness/setup.js';
import { open } from './adapters/layered-loader.js';

const { PEER, FRAMEWORK, DATABASE_URL, REDIS_URL = '', PORT } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL, max: POOL_SIZE });

async function jsonOf(ids: readonly string[]): Promise<[string, string][]> {
  const text = 'SELECT id, row_to_json(products)::text FROM products WHERE id = ANY($1)';
  return (await pool.query<[string, string]>({ text, values: [ids], rowMode: 'array' })).rows;
}

const membersOnly = {
  canActivate: (context: ExecutionContext) =>
    context.switchToHttp().getRequest<FastifyRequest>().headers.authorization === 'Bearer member',
};

@Controller('health')
class HealthController {
  @Get('ready')
  ready() {
    return { status: 'ok' };
  }
}

function withPreheat() {
  @Cached({ name: 'product', key: 'id', watch: [{ table: 'products' }] })
  class ProductCache extends Cache<string, object> {
    override async load(ids: readonly string[]) {
      return new Map((await jsonOf(ids)).map(([id, json]) => [id, new Json(json)]));
    }
  }

  @Controller('products')
  @UseGuards(membersOnly)
  class ProductsController {
    constructor(private readonly products: ProductCache) {}

    @Get(':id')
    @SendAnswer()
    find(@Param('id') id: string) {
      return this.products.read(id);
    }
  }

  const imports = [PreheatModule.forRoot({ pool, redis: REDIS_URL })];
  return { imports, providers: [ProductCache], controllers: [ProductsController, HealthController] };
}

async function withPeer() {
  const source = {
    one: async (id: string) => (await jsonOf([id]))[0]?.[1] ?? '',
    many: async (ids: string[]) => new Map(await jsonOf(ids)),
  };
  const settings = { maxItems: 100_000, ttlMs: 600_000, rereadsFromRedis: false };
  const products = await open({ name: 'product', source, redisUrl: REDIS_URL, ...settings });

  @Controller('products')
  @UseGuards(membersOnly)
  class ProductsController {
    /** Express's response has the same two methods. */
    @Get(':id')
    async find(@Param('id') id: string, @Res() reply: FastifyReply) {
      const found = products.get(id);
      void reply
        .type('application/json; charset=utf-8')
        .send(typeof found === 'string' ? found : await found);
    }
  }

  return { controllers: [ProductsController, HealthController] };
}

@Module(PEER === 'preheat' ? withPreheat() : await withPeer())
class GuardedModule {}

// Express would hash each of the peer's bodies for an ETag.
const adapter = FRAMEWORK === 'Express' ? new ExpressAdapter() : new FastifyAdapter();
if (adapter instanceof ExpressAdapter) adapter.set('etag', false);
const app = await NestFactory.create(GuardedModule, adapter, { logger: ['error'] });
await app.listen(Number(PORT), '127.0.0.1');

// A CPU profile is written only on a clean exit.
process.on('SIGTERM', () => process.exit());

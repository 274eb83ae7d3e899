// The catalog's read routes on Nest and Fastify, over the peer that PEER names.
import compress from '@fastify/compress';
import etag from '@fastify/etag';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import pg from 'pg';
import { POOL_SIZE, type Setup } from '../harness/setup.js';
import { CatalogController } from './catalog.controller.js';
import { Catalog } from './catalog.js';
import type { Adapter } from './peer-cache.js';

/** Peers count entries where we count bytes. A product with its overhead takes about this much. */
const ENTRY_BYTES = 2_200;

const { PEER, SETUP = '', DATABASE_URL, REDIS_URL = '', PORT } = process.env;
const { memoryMb, ttlSeconds, hasPooler, needs, expiries = [] } = JSON.parse(SETUP) as Setup;
const { open } = (await import(`./adapters/${PEER}.js`)) as { open: Adapter };

const pool = new pg.Pool({ connectionString: DATABASE_URL, max: POOL_SIZE }).on('error', () => {});
const catalog = await new Catalog(pool, expiries).open((name, source, ttlMs = ttlSeconds * 1_000) =>
  open({
    name,
    source,
    redisUrl: REDIS_URL,
    maxItems: Math.floor((memoryMb * 2 ** 20) / ENTRY_BYTES),
    ttlMs,
    refreshMs: needs === 'refresh' ? ttlMs / 5 : undefined,
    rereadsFromRedis: needs === 'several instances' || needs === 'refresh',
  }),
);
if (hasPooler) await catalog.prepareForPooler();

@Module({ controllers: [CatalogController], providers: [{ provide: Catalog, useValue: catalog }] })
class PeerModule {}

const fastify = new FastifyAdapter({ bodyLimit: 2 ** 25 });
const app = await NestFactory.create<NestFastifyApplication>(PeerModule, fastify, { logger: false });
if (needs === 'gzip') await app.register(compress, { encodings: ['gzip'] });
if (needs === 'etag') await app.register(etag);
await app.listen(Number(PORT), '127.0.0.1');

// A background write that fails in an outage would otherwise end the process.
process.on('unhandledRejection', () => {});

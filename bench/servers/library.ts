// The product cache with no catalog around it. `POST /calls/NAME` times one of its methods in a loop.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { PreheatModule, Readiness } from 'nestjs-preheat';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { CategoryLinkCache } from '../../apps/catalog/src/categories/category-link.cache.js';
import { loadConfig } from '../../apps/catalog/src/config.js';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { preheatOptions } from '../../apps/catalog/src/preheat-options.js';
import { ProductCache } from '../../apps/catalog/src/products/product.cache.js';
import { ShopCache } from '../../apps/catalog/src/shops/shop.cache.js';
import { type CallRequest, timeCalls } from '../harness/time-calls.js';

const config = loadConfig();
const dataSource = await createDataSource({ connectionString: config.DATABASE_URL }).initialize();

@Module({
  imports: [PreheatModule.forRoot({ ...preheatOptions(config), dataSource })],
  providers: [ProductCache, ShopCache, CategoryLinkCache],
})
class LibraryModule {}

const app = await NestFactory.createApplicationContext(LibraryModule, { logger: ['error'] });
const cache = app.get(ProductCache);
await app.get(Readiness).whenReady;

const calls: Record<string, (id: string, all: string[]) => unknown> = {
  get: (id) => cache.get(id),
  read: (id) => cache.read(id),
  peek: (id) => cache.peek(id) ?? cache.read(id),
  getMany: (_, all) => cache.getMany(all),
  readMany: (_, all) => cache.readMany(all),
  pin: (id) => cache.pin(id).then(() => cache.unpin(id)),
  invalidate: (id) => cache.invalidate(id),
  reload: (id) => cache.invalidate(id).then(() => cache.get(id)),
  invalidateAll: () => cache.invalidateAll(),
};

createServer((request, response) => {
  const call = calls[request.url?.replace('/calls/', '') ?? ''];
  if (!call) return void response.end();
  void json(request)
    .then((body) => timeCalls(call, body as CallRequest))
    .then((timing) => response.end(JSON.stringify(timing)));
}).listen(config.PORT, '127.0.0.1');

// A CPU profile is written only on a clean exit.
process.on('SIGTERM', () => process.exit());

import { Body, Controller, Get, HttpCode, Param, Patch, Post, Query, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { chunks, inParallel } from '../harness/collections.js';
import { type CallRequest, timeCalls } from '../harness/time-calls.js';
import { Catalog } from './catalog.js';
import { ABSENT } from './peer-cache.js';

const JSON_TYPE = 'application/json; charset=utf-8';
const NOT_FOUND = JSON.stringify({ title: 'Not Found', status: 404 });
/** The batch size and the concurrency of our own warm-up. */
const WARMUP = { batch: 500, concurrency: 4 };

/** Writes to the reply itself, which is the quickest way through Nest, and validates nothing. */
@Controller()
export class CatalogController {
  constructor(private readonly catalog: Catalog) {}

  @Get('products/:id')
  async product(@Param('id') id: string, @Res() reply: FastifyReply) {
    const found = this.catalog.products.get(id);
    const json = typeof found === 'string' ? found : await found;
    if (json === ABSENT) void reply.code(404).type(JSON_TYPE).send(NOT_FOUND);
    else void reply.type(JSON_TYPE).send(json);
  }

  @Get('products')
  async batch(@Query('ids') ids: string, @Res() reply: FastifyReply) {
    const { items, missing } = await this.catalog.batch([...new Set(ids.split(','))]);
    void reply.type(JSON_TYPE).send(`{"items":[${items}],"missing":${JSON.stringify(missing)}}`);
  }

  @Get('categories/:id/products')
  async listing(@Param('id') id: string, @Res() reply: FastifyReply) {
    void reply.type(JSON_TYPE).send(await this.catalog.listings.get(id));
  }

  @Get('p/:id')
  async page(@Param('id') id: string, @Res() reply: FastifyReply) {
    void reply.type('text/html; charset=utf-8').send(await this.catalog.pages.get(id));
  }

  @Patch('admin/products/:id')
  rename(@Param('id') id: string, @Body('name') name: string) {
    return this.catalog.rename(id, name);
  }

  @Post('admin/warmups')
  @HttpCode(202)
  async warm(@Body('productIds') ids: string[]) {
    const counts = await inParallel(chunks(ids, WARMUP.batch), WARMUP.concurrency, async (batch) => {
      return (await this.catalog.products.getMany(batch)).length;
    });
    return { state: 'done', warmed: counts.reduce((sum, count) => sum + count) };
  }

  @Post('calls/get')
  @HttpCode(200)
  timeGet(@Body() request: CallRequest) {
    const { products } = this.catalog;
    return timeCalls((id) => products.get(id), request);
  }

  @Get('health/ready')
  ready() {
    return { status: 'ok' };
  }
}

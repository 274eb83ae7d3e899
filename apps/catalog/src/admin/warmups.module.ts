import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import { AdminDatabase } from '../database/admin-database.js';
import { ProductGroups } from './product-groups.js';
import { ProductSales } from './product-sales.js';
import { WARMUPS_PATH, WarmupsController } from './warmups.controller.js';

/** Room for a million of the longest ids, each on an indented line of its own. */
const BODY_LIMIT = 32 * 1024 * 1024;

@Module({
  controllers: [WarmupsController],
  providers: [AdminDatabase, ProductSales, ProductGroups],
  exports: [ProductGroups],
})
export class WarmupsModule {
  constructor({ httpAdapter }: HttpAdapterHost<FastifyAdapter>) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRoute', (route) => {
      if (route.url === WARMUPS_PATH) route.bodyLimit = BODY_LIMIT;
    });
  }
}

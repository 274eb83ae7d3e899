import { Module } from '@nestjs/common';
import { MetricsController } from '../metrics/metrics.controller.js';
import { CacheAdminController } from './cache-admin.controller.js';

@Module({ controllers: [CacheAdminController, MetricsController] })
export class OperationsModule {}

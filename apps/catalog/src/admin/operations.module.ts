import { Module } from '@nestjs/common';
import { MetricsController } from '../metrics/metrics.controller.js';
import { CacheAdminController } from './cache-admin.controller.js';
import { DashboardController } from './dashboard/dashboard.controller.js';

@Module({ controllers: [CacheAdminController, DashboardController, MetricsController] })
export class OperationsModule {}

import { Module } from '@nestjs/common';
import { MetricsController } from '../metrics/metrics.controller.js';
import { CacheAdminController } from './cache-admin.controller.js';
import { DashboardController } from './dashboard.controller.js';
import { WarmupsModule } from './warmups.module.js';

@Module({
  imports: [WarmupsModule],
  controllers: [CacheAdminController, DashboardController, MetricsController],
})
export class OperationsModule {}

import { Controller, Get, Header, UseGuards } from '@nestjs/common';
import { ApiBearerAuth, ApiOperation, ApiTags } from '@nestjs/swagger';
import { PreheatMetrics } from 'nestjs-preheat';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { scraperOfGroup } from '../server/workers/scrapes.js';
import { MetricsGuard } from './metrics.guard.js';

@Controller('metrics')
@UseGuards(MetricsGuard)
@ApiTags('Operations')
@ApiBearerAuth()
export class MetricsController {
  private readonly scrapeGroup: () => Promise<string>;

  constructor({ registry }: PreheatMetrics) {
    collectDefaultMetrics({ register: registry });
    this.scrapeGroup = scraperOfGroup(registry);
  }

  @Get()
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Metrics for Prometheus. Other machines need a token' })
  scrape(): Promise<string> {
    return this.scrapeGroup();
  }
}

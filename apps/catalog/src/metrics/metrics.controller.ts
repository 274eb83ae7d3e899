import { Controller, Get, Header } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { PreheatMetrics } from 'nestjs-preheat';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { scraperOfGroup } from '../server/workers/scrapes.js';

@Controller('metrics')
@ApiTags('Operations')
export class MetricsController {
  private readonly scrapeGroup: () => Promise<string>;

  constructor({ registry }: PreheatMetrics) {
    collectDefaultMetrics({ register: registry });
    this.scrapeGroup = scraperOfGroup(registry);
  }

  @Get()
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Metrics for Prometheus' })
  scrape(): Promise<string> {
    return this.scrapeGroup();
  }
}

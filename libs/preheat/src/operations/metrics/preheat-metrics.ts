import { Injectable } from '@nestjs/common';
import { Counter, Gauge, Registry } from 'prom-client';
import { Instruments } from './instruments.js';
import { METRICS } from './metric-list.js';

const LABELS: string[] = ['cache', 'result', 'phase', 'state', 'strategy', 'store', 'table', 'trigger'];

/** Prometheus metrics, read at scrape time. Serve `registry.metrics()`, or merge the registry with your own. */
@Injectable()
export class PreheatMetrics {
  readonly registry = new Registry();

  constructor(instruments: Instruments) {
    for (const [name, help, read] of METRICS) {
      const options = {
        name: `preheat_${name}`,
        help,
        labelNames: LABELS,
        registers: [this.registry],
        collect: () => {
          // A counter cannot be set, only raised from zero.
          metric.reset();
          for (const [labels, value] of read(instruments.read())) metric.inc(labels, Number(value));
        },
      };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    }
  }
}

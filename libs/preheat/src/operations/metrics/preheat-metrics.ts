import { Injectable } from '@nestjs/common';
import { Counter, Gauge, Registry } from 'prom-client';
import { Savings } from '../../queries/savings.js';
import { Instruments } from './instruments.js';
import { type Metric, METRICS } from './metric-list.js';
import { SAVINGS_METRICS, SavingsLabels } from './savings-metrics.js';

const LABELS = 'cache result phase state strategy store table trigger statement method reason'.split(' ');

/** Prometheus metrics, read at scrape time. Serve `registry.metrics()`, or merge the registry with your own. */
@Injectable()
export class PreheatMetrics {
  readonly registry = new Registry();

  constructor(instruments: Instruments, savings: Savings) {
    const labels = new SavingsLabels();
    this.register(METRICS, () => instruments.read());
    this.register(SAVINGS_METRICS, () => labels.label(savings.report()));
  }

  private register<From>(metrics: readonly Metric<From>[], read: () => From): void {
    // A scrape collects all metrics in one go, so they share one reading.
    let reading: From | undefined;
    const readOnce = () => {
      if (reading === undefined) queueMicrotask(() => (reading = undefined));
      return (reading ??= read());
    };
    for (const [name, help, seriesOf] of metrics) {
      const options = {
        name: `preheat_${name}`,
        help,
        labelNames: LABELS,
        registers: [this.registry],
        collect: () => {
          // A counter cannot be set, only raised from zero.
          metric.reset();
          for (const [labels, value] of seriesOf(readOnce())) metric.inc(labels, Number(value));
        },
      };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    }
  }
}

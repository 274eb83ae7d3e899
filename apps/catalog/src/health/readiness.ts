import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, ServiceUnavailableException } from '@nestjs/common';
import { type HealthCheckResult, HealthCheckService, HealthIndicatorService } from '@nestjs/terminus';
import { Traffic } from './traffic.js';

export const isReady = ({ status }: HealthCheckResult) => status === 'ok' || status === 'degraded';

@Injectable()
export class Readiness {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly traffic: Traffic,
  ) {}

  /** Returns a failed check too. Thrown, it would become a problem document and lose its details. */
  async check(): Promise<HealthCheckResult> {
    try {
      return await this.health.check([() => this.checkTraffic()]);
    } catch (error) {
      if (error instanceof ServiceUnavailableException) return error.getResponse() as HealthCheckResult;
      throw error;
    }
  }

  /** Resolves once the blocking warm-up has ended. */
  async whenWarm(signal: AbortSignal): Promise<void> {
    while ((await this.check()).error?.preheat) await sleep(25, undefined, { signal });
  }

  private checkTraffic() {
    const { refusal } = this.traffic;
    const indicator = this.indicators.check('service');
    return refusal === undefined ? indicator.up() : indicator.down({ message: refusal });
  }
}

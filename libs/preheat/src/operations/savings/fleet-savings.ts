import { Injectable } from '@nestjs/common';
import { Savings, type SavingsReport } from '../../queries/savings.js';
import { InstanceIdentity } from '../../stores/instance.js';
import { RedisStore } from '../../stores/redis.js';
import type { Instance } from '../admin/fleet-board.js';
import { combine, trimmed } from './combine.js';

export const SHARE_PERIOD = 3_000;
const REPORT_LIFE = 30_000;

/** What cached queries and methods have saved on all running instances, which leave their figures in Redis. */
@Injectable()
export class FleetSavings {
  constructor(
    private readonly savings: Savings,
    private readonly redis: RedisStore,
    private readonly identity: InstanceIdentity,
  ) {}

  async share(): Promise<void> {
    if (!this.redis.isWorthTrying) return;
    const report = this.savings.report();
    if (isEmpty(report)) return;
    const text = JSON.stringify(trimmed(report));
    await this.redis.attempt('background', (client) =>
      client.set(this.keyOf(this.identity.id), text, 'PX', REPORT_LIFE),
    );
  }

  /** `undefined` for an application that caches no query and no method. */
  async of(instances: readonly Instance[]): Promise<SavingsReport | undefined> {
    const keys = instances.filter(({ id }) => id !== this.identity.id).map(({ id }) => this.keyOf(id));
    const texts =
      keys.length > 0 ? await this.redis.attempt('background', (client) => client.mget(keys)) : [];
    const others = (texts ?? []).flatMap((text) =>
      text === null ? [] : (JSON.parse(text) as SavingsReport),
    );
    const [first, ...rest] = [this.savings.report(), ...others].filter((report) => !isEmpty(report));
    return first && trimmed(combine(first, rest));
  }

  private keyOf(instance: string): string {
    return `${this.redis.key('fleet')}:savings:${instance}`;
  }
}

const isEmpty = ({ mode, methods }: SavingsReport) => mode === 'methods' && methods.length === 0;

import {
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { InstanceHeartbeat } from './operations/admin/instance-heartbeat.js';
import { SwitchStore } from './operations/admin/switch-store.js';
import { Feed } from './freshness/feed.js';
import { whenPostgresHasTime } from './freshness/patient-start.js';
import { Maintenance } from './maintenance.js';
import { OwnWrites } from './freshness/own-writes.js';
import { SideConnection } from './postgres/side-connection.js';
import { CachedQueries } from './queries/cached-queries.js';
import { MethodCaches } from './methods/method-caches.js';
import { CacheRegistry } from './nest/cache-registry.js';
import { Installer } from './nest/installer.js';
import { Schedule } from './nest/schedule.js';
import { Audit } from './refresh/audit.js';
import { BulkChangeRefresh } from './refresh/bulk-change-refresh.js';
import { CronRefresh } from './refresh/cron-refresh.js';
import { OnHitRefresh } from './refresh/on-hit-refresh.js';
import { TieredRefresh } from './refresh/tiered-refresh.js';
import { Deployment } from './postgres/deployment.js';
import { RedisStore } from './stores/redis.js';
import { Settings } from './settings.js';
import { ALL_CACHES, Switches } from './freshness/switches.js';
import { Readiness } from './warmup/readiness.js';
import { Clock } from './time/clock.js';
import { BackgroundWarmup } from './warmup/background-warmup.js';
import { BlockingWarmup } from './warmup/blocking-warmup.js';
import { HotKeyWarmup } from './warmup/hot-key-warmup.js';
import { SaleKeeper } from './warmup/sale/sale-keeper.js';

export const JOBS = [
  CachedQueries,
  HotKeyWarmup,
  BlockingWarmup,
  BackgroundWarmup,
  SaleKeeper,
  OnHitRefresh,
  CronRefresh,
  TieredRefresh,
  BulkChangeRefresh,
  Audit,
  Maintenance,
  InstanceHeartbeat,
];

/** The order in which the library starts and stops. */
@Injectable()
export class Lifecycle
  implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown
{
  constructor(
    private readonly registry: CacheRegistry,
    private readonly methods: MethodCaches,
    private readonly queries: CachedQueries,
    private readonly ownWrites: OwnWrites,
    private readonly side: SideConnection,
    private readonly installer: Installer,
    private readonly feed: Feed,
    private readonly deployment: Deployment,
    private readonly redis: RedisStore,
    private readonly schedule: Schedule,
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly moduleRef: ModuleRef,
  ) {}

  async onModuleInit(): Promise<void> {
    try {
      this.methods.discover();
      await this.registry.discover();
      if (!this.settings.enabled) return this.standBy();
      const definitions = this.registry.paths.map((path) => path.definition);
      await Promise.all([
        this.installer.start(definitions),
        this.redis.connect(),
        whenPostgresHasTime('name its role and search path', this.clock, () => this.deployment.identify()),
      ]);
      this.redis.scope = this.deployment.scope;
      await this.moduleRef.get(SwitchStore).open();
      await this.ownWrites.start();
      await this.queries.open();
      this.methods.start();
      this.moduleRef.get(BlockingWarmup).include((signal) => this.queries.analyzeHotStatements(signal));
    } catch (error) {
      // Nest runs no shutdown hooks for an application that failed to start.
      await this.onApplicationShutdown();
      throw error;
    }
  }

  /** Nothing is awaited here, because Nest opens the port only after this hook. */
  onApplicationBootstrap(): void {
    if (!this.settings.enabled) return;
    for (const job of JOBS) this.moduleRef.get<{ start(): void }>(job).start();
  }

  async onModuleDestroy(): Promise<void> {
    await this.schedule.stop();
    await Promise.all([this.moduleRef.get(HotKeyWarmup).handOver(), this.queries.handOver()]);
  }

  /** Runs after the server has closed, so requests in flight keep their stores to the end. */
  async onApplicationShutdown(): Promise<void> {
    this.methods.stop();
    this.queries.close();
    this.ownWrites.stop();
    this.redis.close();
    await Promise.all([this.feed.stop(), this.side.close()]);
  }

  /** With `enabled: false` nothing is installed, followed or warmed. The options have been checked all the same. */
  private standBy(): void {
    this.moduleRef.get(Switches).set([ALL_CACHES]);
    this.moduleRef.get(Readiness).end('warm');
  }
}

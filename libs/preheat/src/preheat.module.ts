import { ConfigurableModuleBuilder, Global, Module, type Provider } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import type { DataSource } from 'typeorm';
import { AdminGuardCheck } from './operations/admin/guard-check.js';
import { PreheatAdmin } from './operations/admin/preheat-admin.js';
import { Assembler } from './cache/assembler.js';
import { EntryReads } from './cache/basis.js';
import { CacheResolver, DefaultLoaders } from './cache/cache-resolver.js';
import { Codecs } from './cache/codec.js';
import { Exclusions } from './cache/exclusions.js';
import { LoadInspector } from './cache/loader-call.js';
import { AddressTracer } from './operations/dashboard/address-tracer.js';
import { DashboardPage } from './operations/dashboard/page.js';
import { SaleForecast } from './operations/dashboard/sale-forecast.js';
import { FleetSavings } from './operations/savings/fleet-savings.js';
import { Doctor } from './operations/doctor/doctor.js';
import { SetupError } from './errors.js';
import { ChangeLog } from './freshness/change-log.js';
import { FeedConnection } from './freshness/feed-connection.js';
import { Feed } from './freshness/feed.js';
import { Freshness } from './freshness/freshness.js';
import { PostgresChangeLog } from './freshness/postgres-change-log.js';
import { Switches } from './freshness/switches.js';
import { SwitchStore } from './operations/admin/switch-store.js';
import { Bulkhead } from './guards/bulkhead.js';
import { ExistenceFilters } from './guards/existence-filter.js';
import { Jitter } from './guards/jitter.js';
import { KeyCheck } from './guards/key-check.js';
import { KeyScan } from './guards/key-scan.js';
import { Lease } from './guards/lease.js';
import { SingleFlight } from './guards/single-flight.js';
import { PreheatHealthIndicator } from './operations/health/health-indicator.js';
import { Readiness } from './warmup/readiness.js';
import { AnswerServer } from './http/answer-server.js';
import { Composer } from './http/composer.js';
import { LaneRoutes } from './http/lane/lane-routes.js';
import { UnreadAnswers } from './http/unread-answers.js';
import { JOBS, Lifecycle } from './lifecycle.js';
import { MethodCaches } from './methods/method-caches.js';
import { SqlInspector } from './dependencies/sql-inspector.js';
import { Instruments } from './operations/metrics/instruments.js';
import { PreheatMetrics } from './operations/metrics/preheat-metrics.js';
import { CacheBinder } from './nest/cache-binder.js';
import { CacheRegistry } from './nest/cache-registry.js';
import { Installer } from './nest/installer.js';
import { Schedule } from './nest/schedule.js';
import { OwnWrites } from './freshness/own-writes.js';
import { Statements } from './dependencies/statements.js';
import { Warnings } from './dependencies/warnings.js';
import { DEFAULT_DATA_SOURCE, optionalPeers } from './nest/optional-peers.js';
import { SideConnection } from './postgres/side-connection.js';
import { Finder } from './queries/finder.js';
import { LookUps } from './queries/look-ups.js';
import { Plans } from './queries/plans.js';
import { QueryCache } from './queries/query-cache.js';
import { QueryEntries } from './queries/query-entries.js';
import { QueryLoader } from './queries/query-loader.js';
import { QueryObserver } from './queries/query-observer.js';
import { RecipeStores } from './queries/recipes.js';
import { Replay } from './queries/replay.js';
import { Savings } from './queries/savings.js';
import { Secrets } from './queries/secrets.js';
import { Sessions } from './queries/sessions.js';
import { Refresher } from './refresh/refresher.js';
import { type PreheatOptions, Settings } from './settings.js';
import { Database, PoolDatabase } from './postgres/database.js';
import { Deployment } from './postgres/deployment.js';
import { InstanceIdentity } from './stores/instance.js';
import { MemoryStore } from './stores/memory.js';
import { Postgres } from './postgres/postgres.js';
import { Records } from './stores/records.js';
import { RedisStore } from './stores/redis.js';
import { Tables } from './tables/tables.js';
import { Clock, SystemClock } from './time/clock.js';
import { TypeOrmDatabase } from './typeorm/typeorm-database.js';
import { Pacer } from './warmup/pacer.js';
import { Ranking } from './warmup/ranking.js';
import { SaleRunner } from './warmup/sale/sale-runner.js';
import { SaleRedisSync } from './warmup/sale/sale-redis-sync.js';
import { SaleStore } from './warmup/sale/sale-store.js';
import { SaleWarmup } from './warmup/sale/sale-warmup.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<PreheatOptions>()
  .setClassMethodName('forRoot')
  .setExtras({}, (module) => ({
    ...module,
    imports: [...(module.imports ?? []), optionalPeers()],
  }))
  .build();

const foundations: Provider[] = [
  {
    provide: Settings,
    inject: [MODULE_OPTIONS_TOKEN],
    useFactory: (options: PreheatOptions) => Settings.from(options),
  },
  { provide: Clock, inject: [Settings], useFactory: ({ clock }: Settings) => clock ?? new SystemClock() },
  {
    provide: Database,
    inject: [Settings, DEFAULT_DATA_SOURCE],
    useFactory: chooseDatabase,
  },
];
const stores = [MemoryStore, RedisStore, Records, Postgres, Deployment, InstanceIdentity];
const freshness = [
  FeedConnection,
  { provide: ChangeLog, useClass: PostgresChangeLog },
  Feed,
  Freshness,
  Switches,
  SwitchStore,
  Installer,
];
const guards = [KeyCheck, KeyScan, ExistenceFilters, SingleFlight, Lease, Bulkhead, Jitter];
const exclusions = { provide: Exclusions, useFactory: () => Exclusions.load() };
const caches = [
  exclusions,
  Codecs,
  Tables,
  DefaultLoaders,
  CacheResolver,
  EntryReads,
  Assembler,
  CacheBinder,
  CacheRegistry,
];
const http = [Composer, LaneRoutes, UnreadAnswers, AnswerServer, AdminGuardCheck];
const dependencies = [
  SideConnection,
  Statements,
  Warnings,
  SqlInspector,
  { provide: LoadInspector, useExisting: SqlInspector },
];
const queries = [
  OwnWrites,
  Secrets,
  RecipeStores,
  Savings,
  Sessions,
  Plans,
  LookUps,
  QueryEntries,
  Replay,
  Finder,
  QueryLoader,
  QueryObserver,
  QueryCache,
  MethodCaches,
];
const jobs = [Schedule, Pacer, Ranking, Refresher, ...JOBS];
const sales = [SaleStore, SaleRunner, SaleRedisSync, SaleWarmup];
const health = [
  Readiness,
  PreheatHealthIndicator,
  Instruments,
  PreheatMetrics,
  FleetSavings,
  PreheatAdmin,
  Doctor,
];
const dashboard = [DashboardPage, AddressTracer, SaleForecast];

const providers = [
  ...foundations,
  ...stores,
  ...freshness,
  ...guards,
  ...caches,
  ...dependencies,
  ...queries,
  ...http,
  ...jobs,
  ...sales,
  ...health,
  ...dashboard,
];

/** Import it once. It finds every provider that extends `Cache`, in any module. */
@Global()
@Module({ imports: [DiscoveryModule], providers: [...providers, Lifecycle], exports: providers })
export class PreheatModule extends ConfigurableModuleClass {
  static override forRoot = (options: PreheatOptions = {}) => super.forRoot(options);
}

function chooseDatabase({ pool, dataSource, enabled }: Settings, provided: DataSource | null): Database {
  if (pool && dataSource) throw new SetupError('PreheatModule takes a `pool` or a `dataSource`, not both.');
  if (pool) return new PoolDatabase(pool, enabled);
  const chosen = dataSource ?? provided;
  if (chosen) return new TypeOrmDatabase(chosen, enabled);
  throw new SetupError(
    'PreheatModule found no DataSource and no pool. Import TypeOrmModule.forRoot(), or pass one as ' +
      "`dataSource`, or your client's pg pool as `pool`. forRootAsync can inject either.",
  );
}

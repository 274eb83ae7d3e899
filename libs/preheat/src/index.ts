export { PreheatModule } from './preheat.module.js';
export type { PreheatOptions } from './settings.js';
export type { CacheTuning } from './tuning.js';
export { InvalidKeyError, SetupError, UnavailableError } from './errors.js';

export { CachedMethod, type CachedMethodOptions } from './methods/cached-method.js';
export { uncached } from './queries/query-scope.js';
export { Savings, type SavingsReport, type Usage } from './queries/savings.js';
export { preheatHook } from './postgres/watched-pool.js';
export { Cache, type InvalidateOptions } from './cache/cache.js';
export { Cached, type CacheOptions } from './cache/cached.js';
export type { Answer, Source } from './cache/answer.js';
export { Json } from './cache/codec.js';
export type { LoadContext } from './cache/loader.js';
export { ReadyBody } from './cache/ready-body.js';

export { Freshness } from './freshness/freshness.js';
export type { WatchOptions } from './tables/watched-table.js';
export type { InstallOptions } from './nest/install-sql.js';
export {
  type Installable,
  preheatMigration,
  type PreheatSql,
  preheatSql,
  preheatSqlOf,
} from './nest/migration.js';

export { BackgroundWarmup } from './warmup/background-warmup.js';
export { BlockingWarmup } from './warmup/blocking-warmup.js';
export { HotKeyWarmup } from './warmup/hot-key-warmup.js';
export { SaleWarmup } from './warmup/sale/sale-warmup.js';
export { InvalidSaleError, SALE_LIMITS, type SaleRequest } from './warmup/sale/sale-request.js';
export type { SaleHolder, SaleJob } from './warmup/sale/sale.js';
export { SaleWarmupController } from './operations/admin/sale-warmup.controller.js';
export { Audit } from './refresh/audit.js';
export { CronRefresh } from './refresh/cron-refresh.js';
export { OnHitRefresh } from './refresh/on-hit-refresh.js';
export { TieredRefresh } from './refresh/tiered-refresh.js';

export { Bulkhead } from './guards/bulkhead.js';
export { ExistenceFilters } from './guards/existence-filter.js';
export { Jitter } from './guards/jitter.js';
export { KeyCheck, type KeyShape, type KeyType } from './guards/key-check.js';
export { Lease } from './guards/lease.js';
export { SingleFlight } from './guards/single-flight.js';

export { PreheatHealthIndicator } from './operations/health/health-indicator.js';
export { Readiness } from './warmup/readiness.js';

export { PreheatMetrics } from './operations/metrics/preheat-metrics.js';
export { PreheatAdminController } from './operations/admin/admin.controller.js';
export type { Explanation, TierExplanation } from './operations/admin/explanation.js';
export type { Instance, Sample } from './operations/admin/fleet-board.js';
export {
  type HotKey,
  PreheatAdmin,
  type Status,
  UnknownCacheError,
} from './operations/admin/preheat-admin.js';
export { PreheatDashboardController } from './operations/dashboard/dashboard.controller.js';
export type { Choice, DashboardSubject, KeyGroup } from './operations/dashboard/subject.js';
export { Doctor } from './operations/doctor/doctor.js';
export { examineDeployment } from './operations/doctor/examine-deployment.js';
export type { Finding } from './operations/doctor/finding.js';
export { printFindings } from './operations/doctor/print-findings.js';

export { AnswerServer } from './http/answer-server.js';
export type { CorsHeaders } from './http/lane/lane-writer.js';
export { Composer } from './http/composer.js';
export { HttpErrorsInterceptor } from './http/http-errors.interceptor.js';
export { SendAnswer, type SendAnswerOptions } from './http/send-answer.js';
export { type ReadyAnswer, Responder, type ResponderOptions } from './http/responder.js';

export { Schedule } from './nest/schedule.js';
export { cronFault } from './tuning.js';
export { isOutage } from './postgres/outage.js';
export type { PreparedQuery, Query, QueryContext } from './postgres/postgres.js';
export { Clock, SystemClock } from './time/clock.js';
export { withDeadline } from './time/deadline.js';
export { type Duration, toMilliseconds } from './time/duration.js';

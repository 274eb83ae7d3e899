import { Injectable } from '@nestjs/common';
import { InstanceHeartbeat } from '../admin/instance-heartbeat.js';
import { messageOf } from '../../errors.js';
import { Feed } from '../../freshness/feed.js';
import { HOW_TO_INSTALL } from '../../freshness/postgres-change-log.js';
import type { Watch } from '../../freshness/watch.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { distinctWatches } from '../../nest/installer.js';
import { Settings } from '../../settings.js';
import { Postgres } from '../../postgres/postgres.js';
import { RedisStore } from '../../stores/redis.js';
import { Clock } from '../../time/clock.js';
import { Ranking } from '../../warmup/ranking.js';
import { SwitchStore } from '../admin/switch-store.js';
import { FleetSavings } from '../savings/fleet-savings.js';
import { checkEntries } from './entry-check.js';
import { checkFeed, MEND_FEED } from './feed-check.js';
import { type Finding, findingsOf } from './finding.js';
import { checkInstances, checkSwitches } from './fleet-checks.js';
import { checkConnection, checkLog, hasChangeLog } from './postgres-checks.js';
import { checkRedis } from './redis-checks.js';
import { checkSavings } from './savings-checks.js';
import { checkTriggers } from './trigger-checks.js';

/** What the doctor must do first when it runs outside an instance. A step that fails becomes a finding. */
export interface Startup {
  connect(): Promise<void>;
  /** False if there is no feed to follow. */
  joinFeed(watches: readonly Watch[]): Promise<boolean>;
}

const ALREADY_RUNNING: Startup = { connect: () => Promise.resolve(), joinFeed: () => Promise.resolve(true) };

/** What a check that could not be made at all reports. */
const FAILURES = {
  postgres: [
    'Postgres cannot be used',
    'See that it runs, and check the address, password and TLS in its URL.',
  ],
  log: [
    'The change log cannot be read',
    'See that this role may use the schema preheat, and that it is whole.',
  ],
  feed: ['The feed cannot be followed', MEND_FEED],
} as const;

/** Checks a deployment and says what to fix. It changes nothing. */
@Injectable()
export class Doctor {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly postgres: Postgres,
    private readonly redis: RedisStore,
    private readonly feed: Feed,
    private readonly heartbeat: InstanceHeartbeat,
    private readonly switches: SwitchStore,
    private readonly savings: FleetSavings,
    private readonly ranking: Ranking,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  async examine(startup = ALREADY_RUNNING): Promise<Finding[]> {
    if (!this.settings.enabled)
      return [
        findingsOf('switches').warning(
          'PreheatModule has enabled: false, so nothing is cached.',
          'Remove it.',
        ),
      ];
    const connection = await attempt('postgres', async () => {
      await startup.connect();
      return checkConnection(this.postgres);
    });
    const rest = hasFault(connection) ? [] : await attempt('log', () => this.examineCaches(startup));
    return [...connection, ...(await checkRedis(this.redis)), ...rest];
  }

  private async examineCaches(startup: Startup): Promise<Finding[]> {
    const { registry, postgres, settings } = this;
    const definitions = registry.paths.map(({ definition }) => definition);
    const watches = distinctWatches(definitions);

    const findings: Finding[] = [];
    if (await hasChangeLog(postgres)) {
      findings.push(...(await checkTriggers(postgres, watches)));
      findings.push(...(await checkLog(postgres, settings.feed.retention)));
    } else if (definitions.some(({ policy }) => policy === 'event')) {
      return [
        findingsOf('log').fault(
          'The change log is not installed, or is from an earlier version.',
          'Run the migrations.',
        ),
      ];
    } else if (definitions.length === 0) {
      findings.push(
        findingsOf('log').warning(
          'The change log is not installed, so only ttl and version caches can work.',
          HOW_TO_INSTALL,
        ),
      );
    }
    return [...findings, ...(await attempt('feed', () => this.examineFreshness(startup, watches)))];
  }

  private async examineFreshness(startup: Startup, watches: readonly Watch[]): Promise<Finding[]> {
    const { feed, settings, clock } = this;
    const hasFeed = await startup.joinFeed(watches);
    const off = await this.switches.read();
    const switches = checkSwitches(off);
    if (!hasFeed)
      return [
        ...switches,
        findingsOf('feed').skipped('No instance has run since Postgres started, so nothing is cached.'),
      ];
    const others = await this.heartbeat.others();
    const findings = [
      ...(await checkFeed(feed, others.instances, settings.maxStaleness, clock)),
      ...checkInstances(others),
      ...switches,
      ...checkSavings(await this.savings.of(others.instances), off),
    ];
    if (feed.failure !== undefined) return findings;
    return [...findings, ...(await checkEntries(this.registry.paths, this.ranking, this.redis, feed))];
  }
}

const hasFault = (findings: readonly Finding[]) => findings.some(({ verdict }) => verdict === 'fault');

function attempt(check: keyof typeof FAILURES, run: () => Promise<Finding[]>): Promise<Finding[]> {
  const [failure, fix] = FAILURES[check];
  return run().catch((error: unknown) => [findingsOf(check).fault(`${failure}: ${messageOf(error)}`, fix)]);
}

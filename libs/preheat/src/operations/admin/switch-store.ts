import { Injectable, Logger } from '@nestjs/common';
import { invalidationTopic } from '../../cache/cache.js';
import { SetupError } from '../../errors.js';
import { ChangeLog } from '../../freshness/change-log.js';
import { Feed } from '../../freshness/feed.js';
import { HOW_TO_INSTALL } from '../../freshness/postgres-change-log.js';
import { ALL_CACHES, Switches } from '../../freshness/switches.js';
import { Schedule } from '../../nest/schedule.js';
import { Settings } from '../../settings.js';
import { Deployment } from '../../postgres/deployment.js';
import { Postgres } from '../../postgres/postgres.js';

const TOPIC = 'switches';
const RETRY_PERIOD = 1_000;
const BOOT_TIMEOUT = 10_000;
const IS_USABLE = `SELECT WHERE has_table_privilege(to_regclass('preheat.switches'), 'SELECT')`;

/** Keeps the switches in Postgres, where they outlast instances and need no Redis, and follows them there. */
@Injectable()
export class SwitchStore {
  private readonly logger = new Logger('Preheat');
  private hasNews = false;

  constructor(
    private readonly switches: Switches,
    private readonly postgres: Postgres,
    private readonly log: ChangeLog,
    private readonly feed: Feed,
    private readonly deployment: Deployment,
    private readonly schedule: Schedule,
    private readonly settings: Settings,
  ) {}

  /** Resolves once this instance knows what is off, so it must come before the first read. */
  async open(): Promise<void> {
    this.feed.topic(TOPIC).listen(({ keys }) => this.hear(keys ?? []));
    this.hasNews = true;
    await this.readNews(BOOT_TIMEOUT);
    this.schedule.every(TOPIC, RETRY_PERIOD, () => this.readNews());
  }

  async read(timeout?: number): Promise<string[]> {
    if (!(await this.isUsable(timeout))) return [];
    const sql = 'SELECT cache FROM preheat.switches WHERE scope = $1';
    const rows = await this.postgres.query<{ cache: string }>(sql, [this.deployment.scope], timeout);
    return rows.map(({ cache }) => cache);
  }

  /** Also voids these caches. Whatever made the operator distrust their entries must not come back with them. */
  switchOff(name: string, caches: readonly string[]): Promise<void> {
    const sql = 'INSERT INTO preheat.switches (scope, cache) VALUES ($1, $2) ON CONFLICT DO NOTHING';
    return this.write(sql, name, [this.prefix + name], caches);
  }

  switchOn(name: string): Promise<void> {
    return this.write('DELETE FROM preheat.switches WHERE scope = $1 AND cache = $2', name, null, []);
  }

  private get prefix(): string {
    return `${this.deployment.scope} `;
  }

  private async isUsable(timeout?: number): Promise<boolean> {
    return this.log.isInstalled && (await this.postgres.query(IS_USABLE, [], timeout)).length > 0;
  }

  private async write(sql: string, name: string, keys: string[] | null, voided: readonly string[]) {
    if (!this.settings.enabled)
      throw new SetupError('PreheatModule has enabled: false, so there is nothing to switch.');
    if (!(await this.isUsable())) {
      throw new SetupError(
        `The table preheat.switches is missing, or this role may not read it. ${HOW_TO_INSTALL}`,
      );
    }
    await this.postgres.transaction(async (query) => {
      await query(sql, [this.deployment.scope, name]);
      await this.log.append({ topic: TOPIC, keys, gone: false }, { query });
      for (const cache of voided)
        await this.log.append({ topic: invalidationTopic(cache), keys: null, gone: true }, { query });
    });
    await this.feed.catchUp();
    await this.follow();
  }

  /** News names what was switched off, so that takes effect with the poll, as a commit does. The table has the rest. */
  private hear(keys: readonly string[]): void {
    const { prefix } = this;
    const ours = keys.filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
    this.apply([...this.switches.off, ...ours]);
    this.hasNews = true;
    void this.follow();
  }

  private follow(): Promise<void> {
    return this.schedule.run(TOPIC, () => this.readNews());
  }

  private async readNews(timeout?: number): Promise<void> {
    while (this.hasNews) {
      this.hasNews = false;
      const off = await this.read(timeout).catch((error: unknown) => {
        this.hasNews = true;
        throw error;
      });
      // We read "on" → "off" commits → the poll brings it → our read returns, and must not undo it.
      if (!this.hasNews) this.apply(off);
    }
  }

  private apply(off: readonly string[]): void {
    const before = this.switches.off;
    this.switches.set(off);
    for (const name of this.switches.off)
      if (!before.includes(name)) this.logger.warn(`${describeSwitch(name)} is switched off.`);
    for (const name of before)
      if (!off.includes(name)) this.logger.log(`${describeSwitch(name)} is switched on again.`);
  }
}

export const describeSwitch = (name: string) => (name === ALL_CACHES ? 'All caching' : `Cache "${name}"`);

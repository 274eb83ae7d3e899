import { startRedis } from '../../test/support/index.js';
import { Catalogs } from './catalogs.js';
import { median } from './collections.js';
import type { Contender } from './contenders.js';
import type { Trace } from './keys.js';
import { format, type Row, type Value } from './report.js';
import { Site } from './site.js';

export interface Scenario {
  about: string;
  /** Too long for the default run. */
  onlyByName?: boolean;
  run(lab: Lab): Promise<Row[]>;
}

export interface LabOptions {
  only?: Contender[];
  rounds: number;
  seconds: number;
  /** No catalog is larger than this. */
  largest: number;
  traces: Trace[];
  /** Where our processes write CPU profiles. */
  profileFolder?: string;
}

/** Gives scenarios their servers, and clears up after them. */
export class Lab {
  private started?: Promise<Catalogs>;
  private readonly sites: Site[] = [];

  constructor(readonly options: LabOptions) {}

  catalogs(): Promise<Catalogs> {
    return (this.started ??= Catalogs.start());
  }

  size(products: number): number {
    return Math.min(products, this.options.largest);
  }

  sizes(...products: number[]): number[] {
    return [...new Set(products.map((count) => this.size(count)))];
  }

  /** Of those that can run a scenario, the ones asked for, or else the usual ones. */
  choose(able: readonly Contender[], usual = able): readonly Contender[] {
    const { only } = this.options;
    return only ? able.filter((contender) => only.includes(contender)) : usual;
  }

  async site(contender: Contender, products: number): Promise<Site> {
    const { profileFolder } = this.options;
    const flags = profileFolder ? ['--cpu-prof', `--cpu-prof-dir=${profileFolder}`] : [];
    console.error(`  ${contender}, ${format(products)} products`);
    const database = await (await this.catalogs()).clone(products);
    const site = new Site(contender, database, await startRedis(), flags);
    this.sites.push(site);
    return site;
  }

  /** Runs the contenders one after another, each alone. Returns a function that gives one finding of them all. */
  async each<Findings extends Record<string, Value>>(
    able: readonly Contender[],
    products: number,
    measure: (site: Site) => Promise<Findings>,
  ): Promise<(finding: keyof Findings) => Row['values']> {
    const all: [Contender, Findings][] = [];
    for (const contender of this.choose(able)) {
      all.push([contender, await measure(await this.site(contender, products))]);
      await this.clear();
    }
    return (finding) => Object.fromEntries(all.map(([name, findings]) => [name, findings[finding] as Value]));
  }

  /** Takes turns, so that a slow spell of the machine falls on all alike, and gives each one's median. */
  async interleave(runs: Record<string, () => Promise<number>>): Promise<Record<string, number>> {
    const entrants = Object.entries(runs).map(([name, run]) => ({ name, run, results: [] as number[] }));
    for (let round = 0; round < this.options.rounds; round++) {
      for (const { run, results } of entrants) results.push(await run());
    }
    return Object.fromEntries(entrants.map(({ name, results }) => [name, median(results)]));
  }

  async clear(): Promise<void> {
    for (const site of this.sites.splice(0)) await site.close();
  }

  async close(): Promise<void> {
    await (await this.started)?.server.stop('SIGQUIT');
  }
}

import { describe, expect, it } from '@jest/globals';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { readFileSync } from 'node:fs';
import { ExistenceFilters, PreheatAdmin, PreheatMetrics, TieredRefresh } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache } from './fleet.js';
import { redis, withRedis } from './redis.js';

const scrape = ({ app }) => app.get(PreheatMetrics).registry.metrics();
const signal = new AbortController().signal;

describe('metrics', () => {
  it('count each read once by what answered it, however often they are scraped', async () => {
    const { start } = await fleetOf(itemCache({ guards: { existenceFilter: true } }));
    const a = await start();
    await eventually(() => a.app.get(ExistenceFilters).all[0]?.isBuilt === true);
    await a.cache.getMany([1, 2]);
    for (const id of [1, 1, 2, 987_654]) await a.cache.get(id);

    await scrape(a);
    const text = await scrape(a);

    expect(text).toContain('preheat_reads_total{cache="item",result="memory"} 3\n');
    expect(text).toContain('preheat_reads_total{cache="item",result="database"} 2\n');
    expect(text).toContain('preheat_reads_total{cache="item",result="filtered"} 1\n');
    expect(text).toContain('preheat_loads_total{cache="item"} 1\n');
    expect(text).toContain('preheat_memory_entries{cache="item"} 2\n');
    expect(text).not.toContain('987654');
  });

  it('name the cache whose change no trigger announced', async () => {
    const { start, commit, clock } = await fleetOf(itemCache({ joins: [], exact: true, ttl: '1m' }), {
      sql: `INSERT INTO makers VALUES (1, 'Old'); UPDATE items SET "makerId" = 1`,
    });
    const a = await start({ prepare: ignoreJoins });
    await a.cache.get(1);
    await commit(`UPDATE makers SET name = 'New'`);
    clock.advance('61s');
    await a.cache.get(1);

    await eventually(async () =>
      expect(await scrape(a)).toContain('preheat_missed_changes_total{cache="item"} 1\n'),
    );
  });

  it('include every one that the alert rules and the manual name', async () => {
    const { start } = await fleetOf(itemCache());
    const offered = (await start()).app.get(PreheatMetrics).registry.getMetricsAsArray();
    const namedIn = (file) => new Set(readFileSync(file, 'utf8').match(/(?<![\w.])preheat_[a-z_]+\b/g));

    const names = offered.map(({ name }) => name);
    expect(namedIn('libs/preheat/alerts.yml').size).toBeGreaterThan(5);
    expect(names).toEqual(expect.arrayContaining([...namedIn('libs/preheat/alerts.yml')]));
    const rows = readFileSync('docs/monitoring.md', 'utf8').split('## Metrics')[1]!.match(/^\|.*/gm)!;
    const listed = rows.join().match(/(?<=`)[a-z_]+(?=`)/g)!;
    expect(new Set(listed.map((name) => `preheat_${name}`))).toEqual(new Set(names));
  });
});

function ignoreJoins(cache) {
  const load = cache.load.bind(cache);
  cache.load = (ids, context) => load(ids, { ...context, dependsOn: () => {} });
}

describe('tracing', () => {
  it('makes one span for each load and none for a hit, and marks a load that fails', async () => {
    const spans: any[] = [];
    const startActiveSpan = (name, { attributes }, run) => {
      const span = { name, attributes, status: undefined };
      return run({ setStatus: (status) => (span.status = status), end: () => spans.push(span) });
    };
    const { start } = await fleetOf(itemCache());
    const { cache } = await start();
    trace.setGlobalTracerProvider({ getTracer: () => ({ startActiveSpan }) } as any);

    await cache.getMany([1, 2]);
    await cache.get(1);
    cache.duringLoad = () => Promise.reject(new Error('bad row'));
    await expect(cache.get(3)).rejects.toThrow('bad row');
    trace.disable();

    const span = (keys) => ({
      name: 'preheat.load',
      attributes: { 'preheat.cache': 'item', 'preheat.keys': keys },
    });
    expect(spans).toEqual([
      span(2),
      { ...span(1), status: { code: SpanStatusCode.ERROR, message: 'bad row' } },
    ]);
  });
});

describe('the status', () => {
  const report = async (...instances) => {
    for (const { runJob } of instances) await runJob('heartbeat');
  };

  it('adds up the fleet on any instance, and forgets one that has shut down', async () => {
    const { start, clock } = await fleetOf(itemCache({ exact: true }), withRedis());
    const [a, b] = [await start(), await start()];
    await a.cache.getMany([1, 2, 3]);
    await eventually(async () => (await a.path.redis.read(['3'], 'live'))[0] !== 'missing');
    await b.cache.getMany([1, 2]);
    await b.cache.get(1);
    for (let second = 0; second < 3; second++) {
      clock.advance('1s');
      await report(a, b);
    }

    const { scope, instances, history } = await b.status();
    expect(scope).toBe('fleet');
    expect(instances.map(({ entries }) => entries).sort((x, y) => x - y)).toEqual([2, 3]);
    const { memory, redis: fromRedis, database, queries } = history[0]!;
    expect([memory, fromRedis, database, queries].map(Math.round)).toEqual([1, 2, 3, 1]);

    await a.app.close();
    clock.advance('6s');
    expect(await b.status()).toMatchObject({ instances: [{}], lostInstances: [] });
  });

  it('gives the reads of the last second by cache, and leaves out a cache with none', async () => {
    const { start, clock } = await fleetOf(itemCache());
    const a = await start();
    const aSecondLater = async () => {
      clock.advance('1s');
      await report(a);
      return (await a.status()).instances[0];
    };
    await a.cache.getMany([1, 2, 3]);
    await a.cache.get(1);

    expect(await aSecondLater()).toMatchObject({
      readsPerSecond: 4,
      readsByCache: { item: { memory: 1, database: 3, redis: 0 } },
    });
    expect((await aSecondLater())?.readsByCache).toEqual({});
  });

  it('shows this instance alone without Redis, with its hot keys and their tiers', async () => {
    const tiers = [
      { name: 'S', size: 1, every: '30s' },
      { name: 'A', size: 5, every: '1m' },
    ];
    const { start, clock } = await fleetOf(
      itemCache({ warmup: { detectHot: { threshold: 5 } }, refresh: { tiers } }),
    );
    const a = await start();
    for (const id of [3, 3, 2, 2, 2, 2, 2, 2]) await a.cache.get(id);
    await a.runJob('read counts of item');
    clock.advance('16s');
    await a.app.get(TieredRefresh).run(a.path, signal);

    expect(await a.status()).toMatchObject({
      scope: 'instance',
      instances: [{ isReady: true }],
      hotKeys: [
        { cache: 'item', key: '2', reads: 6, isHot: true, tier: 'S' },
        { cache: 'item', key: '3', reads: 2, isHot: false, tier: 'A' },
      ],
    });
  });
});

describe('explaining a key', () => {
  it('says where it is held, how old it is, and which table has changed since', async () => {
    const { start, clock, commit } = await fleetOf(itemCache(), withRedis());
    const [a, b] = [await start(), await start()];
    const explain = ({ app }, key = '001') => app.get(PreheatAdmin).explain('item', key);
    await a.cache.getMany([1, 2]);
    clock.advance('5s');

    await eventually(async () =>
      expect(await explain(b)).toMatchObject({
        key: '1',
        memory: { verdict: 'none' },
        redis: { verdict: 'valid' },
      }),
    );
    expect((await explain(a)).memory.entry.age).toBeGreaterThanOrEqual(5_000);

    await commit('INSERT INTO parts VALUES (1, 1)');
    const changed = { verdict: 'changed', reason: expect.stringContaining('of parts changed') };
    expect(await explain(a)).toMatchObject({ memory: changed, redis: changed });
    expect((await explain(a, '2')).memory.verdict).toBe('valid');
  });

  it('loads nothing, counts no read, and leaves even a corrupt record alone', async () => {
    const { start } = await fleetOf(itemCache(), withRedis());
    const { app, cache, path } = await start();
    const key = path.redis.keyOf('1');
    await redis.command('SET', key, 'scribble');

    expect((await app.get(PreheatAdmin).explain('item', 1)).redis.verdict).toBe('corrupt');
    expect(cache.loads).toEqual([]);
    expect(new Set(Object.values(path.counts))).toEqual(new Set([0]));
    expect(await redis.command('GET', key)).toBe('scribble');
  });

  it('tells an entry past its life from one that is over, and from one with no trigger to vouch for it', async () => {
    const { start, clock, commit } = await fleetOf(itemCache({ ttl: '1m' }));
    const { app, cache } = await start();
    const verdictOf = async (key) => (await app.get(PreheatAdmin).explain('item', key)).memory.verdict;
    await cache.getMany([1, 99]);
    clock.advance('90s');
    expect([await verdictOf(1), await verdictOf(99)]).toEqual(['due', 'expired']);

    await commit('ALTER TABLE items DISABLE TRIGGER USER');
    expect(await verdictOf(1)).toBe('unverified');
  });
});

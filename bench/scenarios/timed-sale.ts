import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findProgram } from '../../scripts/programs.js';
import { CACHES } from '../harness/contenders.js';
import type { Instance } from '../harness/instance.js';
import { idsFrom } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { switchTriggers } from '../harness/seed.js';
import type { Site } from '../harness/site.js';
import { CONNECTIONS } from '../harness/wrk.js';

const SCRIPT = fileURLToPath(new URL('../harness/sale.lua', import.meta.url));
/** Below every seeded price. */
const SALE_PRICE = '4.44';
/** Spans of seconds, counted from the opening. The load starts before the first, to warm the JIT. */
const SPANS = { before: [-4, -1], opening: [-1, 2], closing: [2, 5] } as const;
const [LOAD_FROM, CLOSES, LOAD_UNTIL] = [-5, 3, 5];

type Span = readonly [from: number, until: number];

interface Report extends Record<'late' | 'early' | 'failed', number> {
  seconds: Record<'second' | 'requests' | 'p99', number>[];
}

export const timedSale: Scenario = {
  about:
    '100,000 warmed products go on sale at one instant and off it three seconds later, on two instances under full ' +
    'load. The peers’ entries end at exactly those instants',
  async run(lab) {
    const products = lab.size(100_000);
    const found = await lab.each(CACHES, products, (site) => measure(site, products));
    const zipped = await lab.each(['preheat'], products, (site) =>
      measure(site, products, ['--header=Accept-Encoding: gzip']),
    );
    const none = [{ exactly: 0 }];
    const rows: Row[] = [
      { measure: 'old prices after an instant', values: found('late'), targets: none },
      { measure: 'new prices before an instant', values: found('early'), targets: none },
      { measure: 'failed requests', values: found('failed'), targets: none },
    ];
    for (const span of ['before', 'opening', 'closing'] as const) {
      const besideBefore = (finding: string, atMost: number) => {
        const values = found(`${span} ${finding}`);
        if (span === 'before') return { values };
        const before = Number(found(`before ${finding}`).preheat);
        return { values, targets: [{ atMost: atMost * before }] };
      };
      rows.push(
        { measure: `${span}: answers a second`, values: found(`${span} rate`) },
        { measure: `${span}: product queries in 3 s`, ...besideBefore('queries', 1) },
        { measure: `${span}: p99 of the worst second, ms`, ...besideBefore('p99', 2) },
      );
    }
    for (const [form, finding] of [
      ['plain', found],
      ['gzip', zipped],
    ] as const) {
      for (const span of ['opening', 'closing']) {
        const preheat = Number(finding(`${span} rate`).preheat) / Number(finding('before rate').preheat);
        if (Number.isNaN(preheat)) continue;
        rows.push({
          measure: `${span}: share of the rate before, ${form}`,
          values: { preheat },
          targets: [{ atLeast: 0.8 }],
        });
      }
    }
    return rows;
  },
};

/** The sale must be scheduled before it is warmed. If that takes longer than was allowed, it all begins again. */
async function prepare(site: Site, products: number, allowedMs: number) {
  const { database } = site;
  const start = Date.now();
  const opens = Math.ceil(start + allowedMs - LOAD_FROM * 1_000);
  const closes = opens + CLOSES * 1_000;

  await switchTriggers(database, 'off');
  await database.query('UPDATE products SET sale_price = $1, sale_starts_at = $2, sale_ends_at = $3', [
    SALE_PRICE,
    new Date(opens),
    new Date(closes),
  ]);
  await switchTriggers(database, 'on');
  await database.query('VACUUM ANALYZE products');

  const setup = {
    memoryMb: 512,
    onDemand: true,
    needs: 'several instances',
    expiries: [opens, closes],
  } as const;
  const instances = await Promise.all([site.start(setup), site.start(setup)]);
  const ids = idsFrom(1, products);
  await instances[0].warm(ids, 1_000_000);
  for (const instance of instances) await instance.fill(ids);

  const tookMs = Date.now() - start;
  if (tookMs < allowedMs) return { instances, opens, closes };
  await site.stopInstances();
  await site.redis.command('FLUSHALL');
  return prepare(site, products, 1.5 * tookMs);
}

async function measure(
  site: Site,
  products: number,
  headers: string[] = [],
): Promise<Record<string, number>> {
  const { database } = site;
  const { instances, opens, closes } = await prepare(site, products, 10_000 + products / 6);
  const until = (second: number) => sleep(opens + second * 1_000 - Date.now());

  await until(LOAD_FROM);
  const queriesIn = async ([from, to]: Span) => {
    await until(from);
    const counted = await database.startCounting();
    await until(to);
    return (await counted()).productQueries;
  };
  const [reports, queries] = await Promise.all([
    Promise.all(instances.map((instance) => load(instance, headers, [products, opens, closes, SALE_PRICE]))),
    Promise.all(Object.values(SPANS).map(queriesIn)),
  ]);

  const findings: Record<string, number> = {};
  for (const fault of ['late', 'early', 'failed'] as const)
    findings[fault] = sum(reports.map((each) => each[fault]));
  Object.entries(SPANS).forEach(([name, [from, to]], index) => {
    const seconds = reports
      .flatMap((each) => each.seconds)
      .filter(({ second }) => second >= from && second < to);
    findings[`${name} rate`] = sum(seconds.map(({ requests }) => requests)) / (to - from);
    findings[`${name} p99`] = Math.max(...seconds.map(({ p99 }) => p99));
    findings[`${name} queries`] = queries[index] as number;
  });
  return findings;
}

async function load(instance: Instance, headers: string[], forScript: (string | number)[]): Promise<Report> {
  const flags = [
    '-t1',
    `-c${CONNECTIONS / 2}`,
    `-d${LOAD_UNTIL - LOAD_FROM}s`,
    '--timeout=10s',
    `--script=${SCRIPT}`,
  ];
  const { stdout } = await promisify(execFile)(findProgram('wrk'), [
    ...flags,
    ...headers,
    instance.url,
    '--',
    ...forScript.map(String),
  ]);
  return JSON.parse(stdout.slice(stdout.indexOf('{"late"'))) as Report;
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

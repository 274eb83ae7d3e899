import { setTimeout as sleep } from 'node:timers/promises';
import { RawClient, requestFor } from '../../test/support/raw-client.js';
import type { Instance } from '../harness/instance.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { atRate, sampleDuring } from '../harness/sampling.js';
import { describing } from '../harness/seed.js';
import { MEMORY_ALLOWANCE_MB } from '../harness/setup.js';

const MEMORY_MB = 64;
const LARGE = idsFrom(9_001, 9_050);
const HITS_A_SECOND = 200;
const SECONDS = 3;

const pagesOf100 = (first: number) =>
  Array.from({ length: 1_300 }, (_, at) =>
    requestFor(`/products?limit=100&page=${1 + ((first + at) % 90)}`),
  ).join('');
const largeBatch = (turn: number, headers = {}) =>
  requestFor(`/products?ids=${[...LARGE.slice(turn), ...LARGE.slice(0, turn)].join()}`, headers);

/** What each connection sends. None reads a byte. */
const ABUSES: Record<string, string[]> = {
  '4 connections pipeline 1,300 pages of 100': idsFrom(1, 4).map((id) => pagesOf100(Number(id) * 20)),
  '40 batches of 50 MB': idsFrom(1, 40).map((id) => largeBatch(Number(id))),
  '40 batches of 50 MB, gzip': idsFrom(1, 40).map((id) =>
    largeBatch(Number(id), { 'Accept-Encoding': 'gzip' }),
  ),
};

export const slowClients: Scenario = {
  about: `Clients that ask for much and read nothing, beside ordinary ones, with a cap of ${MEMORY_MB} MB`,
  async run(lab) {
    const site = await lab.site('preheat', 10_000);
    await site.database.query(
      `UPDATE products SET description = ${describing(1_000_000)} WHERE id = ANY($1)`,
      [LARGE],
    );
    const rows: Row[] = [];
    for (const [name, requests] of Object.entries(ABUSES)) {
      const [peaks, p99s] = [{}, {}] as [Row['values'], Row['values']];
      for (const [column, FAST_LANE] of Object.entries({ preheat: 'on', 'lane off': 'off' })) {
        const instance = await site.start({ memoryMb: MEMORY_MB, onDemand: true, env: { FAST_LANE } });
        [peaks[column], p99s[column]] = await endure(instance, requests);
        await site.stopInstances();
      }
      rows.push(
        {
          measure: `${name}: peak MB`,
          values: peaks,
          targets: [{ atMost: MEMORY_MB + MEMORY_ALLOWANCE_MB }],
        },
        { measure: `${name}: p99 of others' hits, ms`, values: p99s, targets: [{ atMost: 100 }] },
      );
    }
    return rows;
  },
};

async function endure(instance: Instance, requests: string[]): Promise<[peakMb: number, p99: number]> {
  const hot = idsFrom(1, 20).map(productPath);
  const readHot = (count: number, perSecond: number) =>
    atRate(
      Array.from({ length: count }, (_, at) => hot[at % hot.length] as string),
      perSecond,
      (path) => instance.expect(path),
    );
  await readHot(500, 1_000);

  const clients = await Promise.all(requests.map(() => RawClient.to(Number(new URL(instance.url).port))));
  // Half of them are on the lane by the time they begin, if it is on.
  for (const client of clients.slice(clients.length / 2))
    for (const path of ['/products', '/products']) await client.ask(path);
  const reading = readHot(SECONDS * HITS_A_SECOND, HITS_A_SECOND);
  await sleep(100);
  clients.forEach((client, at) => {
    client.socket.pause();
    client.send(requests[at] as string);
  });

  const peak = Math.max(...(await sampleDuring(reading, 100, () => instance.residentMb())));
  for (const client of clients) client.socket.destroy();
  const times = (await reading).map(({ milliseconds }) => milliseconds).sort((a, b) => a - b);
  return [peak, times[Math.floor(times.length * 0.99)] as number];
}

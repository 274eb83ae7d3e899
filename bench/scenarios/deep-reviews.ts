import { percentile, percentWhere } from '../harness/collections.js';
import { cacheStatusOf, type Reply } from '../harness/instance.js';
import { idsFrom } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { atRate } from '../harness/sampling.js';

const REVIEWS = 100_000;
const PAGE_SIZE = 24;
const SECONDS = 6;
const A_SECOND = { deep: 15, others: 50 };

export const deepReviews: Scenario = {
  about: 'Deep pages of one product’s 100,000 reviews, 15 a second, while other products’ pages are read',
  async run(lab): Promise<Row[]> {
    const site = await lab.site('preheat', 10_000);
    await site.database.query(`
      INSERT INTO reviews (product_id, rating, body, created_at)
      SELECT 1, 1 + n % 5, 'Well made, and it came quickly.', timestamptz '2020-01-01Z' + n * interval '1 minute'
      FROM generate_series(1, ${REVIEWS}) n`);
    await site.database.query('VACUUM ANALYZE reviews');
    const instance = await site.start({ onDemand: true });
    await instance.fill(idsFrom(1, 1_000));

    // Each page is of another product, so each has to load its reviews.
    const count = A_SECOND.others * SECONDS;
    const others = (first: number) =>
      atRate(idsFrom(first, first + count - 1), A_SECOND.others, (id) => instance.expect(`/p/${id}`));
    await Promise.all(idsFrom(2, 101).map((id) => instance.expect(`/p/${id}`)));
    const alone = await others(102);

    const lastPage = Math.floor(REVIEWS / PAGE_SIZE);
    const pages = Array.from({ length: A_SECOND.deep * SECONDS }, (_, turn) => lastPage - 5 * turn);
    const [beside, deep] = await Promise.all([
      others(102 + count),
      atRate(pages, A_SECOND.deep, (page) => instance.expect(`/products/1/reviews?page=${page}`)),
    ]);

    const at = (percent: number, replies: Reply[]) =>
      percentile(
        replies.map(({ milliseconds }) => milliseconds),
        percent,
      );
    return [
      { measure: 'deep pages, median ms', values: { preheat: at(50, deep) }, targets: [{ atMost: 30 }] },
      { measure: 'deep pages, p95 ms', values: { preheat: at(95, deep) } },
      {
        measure: 'other pages, median ms',
        values: { preheat: at(50, beside), alone: at(50, alone) },
        targets: [{ atMost: 2, of: 'alone' }],
      },
      { measure: 'other pages, p99 ms', values: { preheat: at(99, beside), alone: at(99, alone) } },
      {
        measure: 'other pages marked stale, %',
        values: { preheat: percentWhere(beside, (reply) => cacheStatusOf(reply).includes('stale')) },
        targets: [{ exactly: 0 }],
      },
    ];
  },
};

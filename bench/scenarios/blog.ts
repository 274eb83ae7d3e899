import { blogTimer, startBlog } from '../harness/blog.js';
import type { Instance } from '../harness/instance.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import type { Outcome } from '../peers/blog/traffic.js';

const ALL = [
  'preheat',
  'bare methods',
  'hand-written',
  'whole tables',
  'bentocache',
  'cache-manager',
  'TypeORM cache',
  'no-cache',
];
const TIMED = ['preheat', 'bare methods', 'bentocache', 'cache-manager', 'no-cache'];

export const blog: Scenario = {
  about:
    'Cached methods, with a ttl and bare, in a blog on TypeORM, under Zipf reads with 1% writes by plain SQL',
  async run(lab) {
    const closers: (() => Promise<unknown>)[] = [];
    try {
      const instances = new Map<string, Instance>();
      const outcomes = new Map<string, Outcome & { statements: number }>();
      for (const name of ALL.filter(
        (one) => (lab.options.only as string[] | undefined)?.includes(one) ?? true,
      )) {
        console.error(`  ${name}`);
        const { instance, database } = await startBlog(lab, name, closers);
        const counted = await database.startCounting();
        const outcome = await instance.call<Outcome>('POST', '/traffic', 2 * lab.options.seconds);
        outcomes.set(name, {
          ...outcome,
          statements: (1_000 * (await counted()).statements) / outcome.reads,
        });
        instance.pause();
        if (TIMED.includes(name)) instances.set(name, instance);
      }
      const column = (finding: keyof Outcome | 'statements') =>
        Object.fromEntries([...outcomes].map(([name, outcome]) => [name, outcome[finding]]));
      const byHand = outcomes.get('hand-written')?.hitsByKey;
      return [
        { measure: 'Old answers', values: column('oldAnswers'), targets: [{ exactly: 0 }] },
        {
          measure: 'Hits on lookups by key, %',
          values: column('hitsByKey'),
          targets: byHand ? [{ atLeast: byHand - 3 }] : [],
        },
        { measure: 'Hits on the feed, %', values: column('hitsOfFeed') },
        { measure: 'Statements for 1,000 reads', values: column('statements') },
        ...(await timings(lab, instances)),
      ];
    } finally {
      for (const close of closers.reverse()) await close();
    }
  },
};

async function timings(lab: Lab, instances: Map<string, Instance>): Promise<Row[]> {
  const { options } = lab;
  const time = blogTimer(lab, instances);
  const twiceAsQuick = [{ atMost: 0.5, of: BEST_PEER }];
  return [
    {
      measure: 'A hit on a user, ns',
      values: await time('/user', TIMED, options.seconds / 10),
      targets: twiceAsQuick,
    },
    {
      measure: 'A hit on an article, ns',
      values: await time('/article', TIMED, options.seconds / 10),
      targets: twiceAsQuick,
    },
    {
      measure: 'An uncached query, ns',
      values: await time('/uncached', ['preheat', 'bare methods', 'no-cache'], options.seconds / 10),
      targets: [{ atMost: 1.03, of: 'no-cache' }],
    },
  ];
}

import { blogTimer, startBlog } from '../harness/blog.js';
import type { Instance } from '../harness/instance.js';
import type { Scenario } from '../harness/lab.js';
import type { Row, Target } from '../harness/report.js';

/** The column that targets are about is that of bounded reads. */
const CONTENDERS = {
  preheat: 'bounded queries',
  exact: 'exact queries',
  'TypeORM cache': 'TypeORM cache',
  'no-cache': 'no-cache',
};
const ofPlain = (atMost: number): Target[] => [{ atMost, of: 'no-cache' }];

export const queries: Scenario = {
  about:
    'One statement at a time with `queries: { maxStaleness }` and with `queries: true`, beside Postgres on loopback',
  async run(lab) {
    const closers: (() => Promise<unknown>)[] = [];
    try {
      const instances = new Map<string, Instance>();
      for (const [name, contender] of Object.entries(CONTENDERS)) {
        const { instance } = await startBlog(lab, contender, closers);
        instance.pause();
        instances.set(name, instance);
      }
      const time = blogTimer(lab, instances);
      const onPg = ['preheat', 'exact', 'no-cache'];
      const row = async (measure: string, path: string, targets: Target[], names = onPg): Promise<Row> => ({
        measure: `${measure}, ns`,
        values: await time(path, names, lab.options.seconds / 20),
        targets,
      });
      const quiet = await row('Four hits at once', '/pg-quiet', []);
      return [
        await row('A hit through pg', '/pg', ofPlain(0.1)),
        await row(
          'A hit through TypeORM, with two relations',
          '/article',
          [...ofPlain(0.25), { atMost: 0.5, of: 'TypeORM cache' }],
          [...instances.keys()],
        ),
        await row('A miss', '/pg-miss', ofPlain(1.2)),
        await row('A statement that never hits', '/pg-never', ofPlain(1.05)),
        await row('The same, with its values in its text', '/pg-literal', []),
        await row('A write and then a read', '/pg-write', ofPlain(1.3)),
        quiet,
        await row('The same beside four writers', '/pg-writers', [
          { atMost: Math.round(Number(quiet.values.preheat) * 1.1) },
        ]),
      ];
    } finally {
      for (const close of closers.reverse()) await close();
    }
  },
};

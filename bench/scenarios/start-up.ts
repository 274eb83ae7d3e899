import type { Scenario } from '../harness/lab.js';
import { format } from '../harness/report.js';
import { secondsOf } from '../harness/sampling.js';

export const startUp: Scenario = {
  about: 'Seconds from the start of the process to ready, with an empty Redis',
  async run(lab) {
    const products = lab.size(1_000_000);
    const site = await lab.site('preheat', products);
    const values = await lab.interleave({
      async preheat() {
        await site.stopInstances();
        await site.redis.command('FLUSHALL');
        return secondsOf(() => site.start());
      },
    });
    return [{ measure: `${format(products)} products`, values, targets: [{ atMost: 3 }] }];
  },
};

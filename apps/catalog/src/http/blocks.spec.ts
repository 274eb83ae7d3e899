import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { readPage } from './blocks.js';

it('cuts any page out of any list, and asks for no block past the end', async () => {
  const small = (min) => fc.integer({ min, max: 12 });
  const property = fc.asyncProperty(
    fc.nat(60),
    small(1),
    small(1),
    small(1),
    async (total, size, page, limit) => {
      const list = Array.from({ length: total }, (_, index) => index);

      const found = await readPage({ page, limit }, size, (block) => {
        expect(block * size).toBeLessThan(Math.max(total, 1));
        const value = {
          items: list.slice(block * size, (block + 1) * size),
          total: block === 0 ? total : null,
        };
        return Promise.resolve({
          source: 'memory',
          json: undefined,
          body: undefined,
          value,
          content: { serial: block, body: undefined, value },
        });
      });

      expect(found).toMatchObject({ items: list.slice((page - 1) * limit, page * limit), total });
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

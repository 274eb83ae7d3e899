import { expect, it } from '@jest/globals';
import { Program, PROJECT_ROOT } from '../support/index.js';

it('the demo ends by itself, having shown that a warmed sale reads far fewer rows and opens on time', async () => {
  const flags = ['--seconds', '1', '--products', '200', '--rate', '400'];
  const demo = new Program('npm', ['run', '-s', '--ignore-scripts', 'demo', '--', ...flags], {
    cwd: PROJECT_ROOT,
  });

  expect({ code: await demo.exited(), logs: demo.logs }).toMatchObject({ code: 0 });
  const rowOf = (name) => {
    const [, rows, requests, failed] = new RegExp(`${name}.*`).exec(demo.logs)?.[0].match(/[\d.]+/g) ?? [];
    return { rows: Number(rows), requests, failed };
  };
  const [cold, warmed] = [rowOf('sale without warm-up'), rowOf('sale after warm-up')];
  for (const sale of [cold, warmed]) expect(sale).toMatchObject({ requests: '400', failed: '0' });
  expect(warmed.rows).toBeLessThan(cold.rows / 2);
  const pricesIn = (phase) => new RegExp(`${phase}\\D+(\\d+)\\D+(\\d+)`).exec(demo.logs)?.slice(1);
  expect(['before it opens', 'while it is open', 'after it closes'].map(pricesIn)).toEqual([
    [expect.any(String), '0'],
    ['0', expect.any(String)],
    [expect.any(String), '0'],
  ]);
}, 120_000);

import { whileOnServiceCore } from '../harness/cores.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { format, type Row } from '../harness/report.js';
import { benchmarkImport } from '../import.js';

export const importing: Scenario = {
  about:
    'A Shopify export of 100,000 products is imported, against COPY of the finished rows, and updated by SKU',
  run: (lab) => measure(lab, lab.sizes(100_000)),
};

export const importingMillion: Scenario = {
  about: 'The same with 1,000,000 products, which takes minutes and so runs only when named',
  onlyByName: true,
  run: (lab) => measure(lab, lab.sizes(100_000, 1_000_000)),
};

async function measure(lab: Lab, sizes: number[]): Promise<Row[]> {
  const { server } = await lab.catalogs();
  const rows: Row[] = [];
  let firstPace: number | undefined;
  for (const products of sizes) {
    const run = await whileOnServiceCore(() => benchmarkImport(server.url, products));
    const size = format(products);
    rows.push(
      {
        measure: `${size}: seconds`,
        values: {
          preheat: run.importSeconds,
          COPY: run.copySeconds,
          'COPY, no indexes': run.unindexedCopySeconds,
        },
        targets: [{ atMost: 5, of: 'COPY' }],
      },
      { measure: `${size}: seconds for the same file again`, values: { preheat: run.reimportSeconds } },
      { measure: `${size}: seconds for an update of each by SKU`, values: { preheat: run.updateSeconds } },
      {
        measure: `${size}: peak resident MB`,
        values: { preheat: run.peakMegabytes },
        targets: [{ atMost: 500 }],
      },
    );

    const pace = (1e6 * run.importSeconds) / products;
    if (firstPace !== undefined) {
      const values = { preheat: pace, 'the smaller run': firstPace };
      rows.push({
        measure: `${size}: µs a product`,
        values,
        targets: [{ atMost: 1.25, of: 'the smaller run' }],
      });
    }
    firstPace ??= pace;
  }
  return rows;
}

// Draws docs/images/benchmarks.svg from the results of the last runs.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROJECT_ROOT } from '../test/support/index.js';
import { CACHES } from './harness/contenders.js';
import { format, type Row } from './harness/report.js';
import { readResults } from './harness/results-file.js';

const FILE = join(PROJECT_ROOT, 'docs/images/benchmarks.svg');

const PANELS = [
  { title: 'Memory hits a second', scenario: 'hits', row: 0 },
  { title: 'Memory hits a second, gzip', scenario: 'hits', row: 1 },
  { title: 'Redis hits a second', scenario: 'redis-hits', row: 0 },
  { title: 'Misses to Postgres a second', scenario: 'misses', row: 0 },
  { title: 'Products warmed a second', scenario: 'warm-up', row: 0 },
  { title: 'Product queries in a cold start (fewer is better)', scenario: 'cold-start', row: 0 },
];
const LABELS: Record<string, string> = {
  bare: 'bare node:http',
  nginx: 'nginx cache',
  'no-cache': 'no cache',
};

const [MARGIN, PANEL_WIDTH, LABEL_WIDTH, LONGEST_BAR, LINE] = [20, 420, 110, 230, 22];

const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 }
  .note { font-size: 11px; fill: #59636e }
  .ours { fill: #e8590c }
  .peer { fill: #748294 }
  .reference { fill: #d1d9e0 }`;

const results = readResults();
if (!results) throw new Error('There are no results yet. Run `npm run bench` first.');

const panels = PANELS.flatMap(({ title, scenario, row }) => {
  const values = results.scenarios[scenario]?.rows[row]?.values;
  return values ? [{ title, values }] : [];
});

const shapes: string[] = [];
let top = MARGIN;
for (let first = 0; first < panels.length; first += 2) {
  const pair = panels.slice(first, first + 2);
  for (const [column, { title, values }] of pair.entries()) {
    shapes.push(
      `<g transform="translate(${MARGIN + column * PANEL_WIDTH} ${top})">`,
      ...panel(title, values),
      '</g>',
    );
  }
  top += LINE * (2 + Math.max(...pair.map(({ values }) => Object.keys(values).length)));
}

const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${2 * (MARGIN + PANEL_WIDTH)} ${top + MARGIN}" role="img">`,
  '<title>nestjs-preheat beside other caches</title>',
  `<style>${STYLE}</style>`,
  '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
  ...shapes,
  `<text class="note" x="${MARGIN}" y="${top}">${results.machine}</text>`,
  '</svg>\n',
];
mkdirSync(dirname(FILE), { recursive: true });
writeFileSync(FILE, svg.join('\n'));
console.log(`Drew ${panels.length} of ${PANELS.length} panels in ${FILE}.`);

function panel(title: string, values: Row['values']): string[] {
  const largest = Math.max(...Object.values(values).map(Number));
  const bars = Object.entries(values).flatMap(([name, value], index) => {
    const [y, width] = [LINE * (index + 1), Math.ceil((LONGEST_BAR * Number(value)) / largest)];
    const kind = name === 'preheat' ? 'ours' : CACHES.some((cache) => cache === name) ? 'peer' : 'reference';
    return [
      `<text x="0" y="${y + 13}">${LABELS[name] ?? name}</text>`,
      `<rect class="${kind}" x="${LABEL_WIDTH}" y="${y}" width="${width}" height="16" rx="2"/>`,
      `<text x="${LABEL_WIDTH + width + 6}" y="${y + 13}">${format(value)}</text>`,
    ];
  });
  return [`<text class="title" y="12">${title}</text>`, ...bars];
}

import type { SavingsReport, Status } from 'nestjs-preheat';
import { badge, type Child, find, h, note, onButton, show, table } from './dom.js';
import { count, duration, percent, plural } from './format.js';

type Usage = SavingsReport['total'];

const TABS = ['statements', 'tables', 'methods'];
const MOST_ROWS = 100;

let tab = 'statements';
let latest: SavingsReport | undefined;

export function setUpSavings(): void {
  onButton('#savings-tabs', (data) => {
    tab = data.tab ?? tab;
    draw();
  });
}

export function showSavings({ savings }: Status): void {
  latest = savings;
  find('#savings-card').hidden = !savings;
  draw();
}

const callsOf = ({ hits, misses, bypasses }: Usage) => hits + misses + bypasses;

function draw(): void {
  if (!latest) return;
  const { mode, total, migration } = latest;
  const isObserving = mode === 'observe';
  const share = `${percent(total.hits / callsOf(total))} of ${plural(callsOf(total), 'statement')}`;
  const time = `${duration(total.savedMs)} of database time`;
  show(
    '#savings-summary',
    callsOf(total) === 0 && note('No statement has come to the cache yet.'),
    callsOf(total) > 0 &&
      h(
        'p',
        {},
        isObserving
          ? `Only observing: every statement goes to Postgres. Caching would have answered ${share}, and saved ${time}. `
          : `The cache answered ${share}, and saved ${time}. `,
        total.differences > 0 && badge('bad', `${plural(total.differences, 'answer')} would have differed`),
      ),
    migration &&
      h('p', {}, 'These tables would pay for a trigger. Add a migration with ', h('code', {}, migration)),
  );
  show(
    '#savings-tabs',
    ...TABS.map((name) => h('button', { 'data-tab': name, 'aria-pressed': String(name === tab) }, name)),
  );
  const rows = rowsOf(latest).slice(0, MOST_ROWS);
  const headings = ['', 'Calls', 'Hits', 'Bypassed', isObserving ? 'Would save' : 'Saved', 'Spent'];
  show('#savings', rows.length > 0 ? table(headings, rows) : note(`No ${tab} yet.`));
}

function rowsOf({ statements, tables, methods }: SavingsReport): Child[][] {
  if (tab === 'methods') return methods.map((usage) => cells(usage, h('span', {}, usage.name)));
  if (tab === 'tables')
    return tables.map((usage) =>
      cells(usage, h('span', {}, `${usage.table} `, !usage.hasTrigger && badge('warn', 'no trigger'))),
    );
  return statements.map((usage) =>
    cells(usage, h('code', { tabindex: 0, title: `Statement ${usage.id}` }, usage.sql)),
  );
}

function cells(usage: Usage, name: HTMLElement): Child[] {
  const { hits, bypasses, savedMs, spentMs, reason, isLasting, differences } = usage;
  const why = isLasting
    ? h('p', { class: 'note warn' }, `Not cached, because ${reason}`)
    : reason && note(`Last bypassed because ${reason}`);
  return [
    h('div', {}, name, why, differences > 0 && badge('bad', `differed ${plural(differences, 'time')}`)),
    count(callsOf(usage)),
    percent(hits / callsOf(usage)),
    count(bypasses),
    duration(savedMs),
    duration(spentMs),
  ];
}

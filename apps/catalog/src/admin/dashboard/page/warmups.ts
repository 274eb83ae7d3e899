import type { SaleJob, Status } from 'nestjs-preheat';
import {
  actFor,
  badge,
  bar,
  type Child,
  find,
  h,
  note,
  onButton,
  onSubmit,
  row,
  show,
  type Tone,
} from './dom.js';
import { count, moment, plural } from './format.js';
import { call } from './session.js';

const TONES: Record<SaleJob['state'], Tone> = {
  scheduled: 'info',
  running: 'accent',
  done: 'good',
  failed: 'bad',
  cancelled: 'quiet',
};

const PROMPTS: Record<string, [label: string, example: string]> = {
  top: ['How many', '1000'],
  categoryId: ['Category id', '7'],
  shopId: ['Shop id', '1'],
  productIds: ['Product ids', '1, 2, 3'],
};

type Tally = Pick<SaleJob, 'total' | 'warmed' | 'missing' | 'failed'>;

export function setUpWarmups(): void {
  const choice = find<HTMLSelectElement>('#warm select');
  choice.addEventListener('change', () => {
    const [label, example = ''] = PROMPTS[choice.value] ?? [];
    show('#warm-what', label);
    find<HTMLInputElement>('#warm [name=which]').placeholder = example;
  });
  onSubmit('#warm', async ({ by = '', which = '', ratePerSecond, startAt, keepUntil }) => {
    await call('POST', 'warmups', {
      [by]: selection(by, which.trim()),
      ratePerSecond: ratePerSecond ? Number(ratePerSecond) : undefined,
      startAt: startAt ? new Date(startAt) : undefined,
      keepUntil: keepUntil ? new Date(keepUntil) : undefined,
    });
    await showSales();
  });
  onButton('#sales', ({ id }) => actFor('#warm', () => call('DELETE', `warmups/${id}`).then(showSales)));
}

function selection(by: string, typed: string): unknown {
  if (by === 'productIds') return typed.split(/[\s,;]+/).filter(Boolean);
  return by === 'top' ? Number(typed.replaceAll(/[ ,_](?=\d{3}\b)/g, '')) : typed;
}

export async function showSales(): Promise<void> {
  show('#sales', ...(await call<SaleJob[]>('GET', 'warmups')).map(describeSale));
}

export function showSalesLoss(reason: string): void {
  show('#sales', h('li', {}, note(`The sales cannot be listed. ${reason}`)));
}

export function showStartUp({ caches }: Status): void {
  const warmups = caches.flatMap(({ name, warmups: phases }) =>
    phases
      .filter(({ total }) => total > 0)
      .map((tally) =>
        job(`${name}, ${tally.phase}`, handled(tally) < tally.total ? 'running' : 'done', tally),
      ),
  );
  show('#start-up', ...warmups);
}

function describeSale(sale: SaleJob): HTMLElement {
  const { id, state, startAt, keepUntil, instances, error } = sale;
  const isOpen = state !== 'cancelled' && Date.parse(keepUntil) > Date.now();
  const holders = instances.filter(({ held }) => held > 0).length;
  const remark =
    state === 'scheduled'
      ? `starts ${moment(startAt)}`
      : `on ${plural(holders, 'instance')} until ${moment(keepUntil)}`;
  const cancel = isOpen && h('button', { class: 'link', 'data-id': id }, 'Cancel');
  return job(`Sale ${id}`, state, sale, error ?? (isOpen && remark), cancel);
}

const handled = ({ warmed, missing, failed }: Tally) => warmed + missing + failed;

function job(title: string, state: SaleJob['state'], tally: Tally, remark?: string | false, action?: Child) {
  const { total, warmed, missing, failed } = tally;
  const facts = [
    `${count(warmed)} of ${count(total)} warmed`,
    missing > 0 && `${count(missing)} missing`,
    failed > 0 && `${count(failed)} failed`,
    remark,
  ];
  return h(
    'li',
    {},
    row(h('span', {}, title), action, badge(TONES[state], state)),
    bar(TONES[state], handled(tally), total, title),
    note(facts.filter(Boolean).join(', ')),
  );
}

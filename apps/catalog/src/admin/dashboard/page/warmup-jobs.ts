import type { SaleHolder, SaleJob, Status } from 'nestjs-preheat';
import { badge, bar, type Child, h, note, onButton, row, show, type Tone } from './dom.js';
import { count, moment, plural } from './format.js';
import { call } from './session.js';

type Tally = Pick<SaleJob, 'total' | 'warmed' | 'missing' | 'failed'>;
type Outcome = readonly [tone: Tone, words: string];

const PHASES = { blocking: 'before taking traffic', background: 'after taking traffic' };

export function setUpCancelling(): void {
  onButton('#sales', ({ id, question = '' }) => {
    if (!confirm(question)) return;
    show('#cancel-error');
    call('DELETE', `warmups/${id}`).then(showSales, (error: Error) => show('#cancel-error', error.message));
  });
}

export async function showSales(): Promise<void> {
  show('#sales', ...(await call<SaleJob[]>('GET', 'warmups')).map(describeSale));
}

export function showSalesLoss(reason: string): void {
  show('#sales', h('li', {}, note(`The warm-ups cannot be listed. ${reason}`)));
}

export function showStartUp({ caches }: Status): void {
  const warmups = caches.flatMap(({ name, warmups: phases }) =>
    phases
      .filter(({ total }) => total > 0)
      .map((tally) => {
        const outcome: Outcome = handled(tally) < tally.total ? ['accent', 'running'] : finished(tally);
        return job(`Start-up: ${name}, ${PHASES[tally.phase]}`, outcome, tally, []);
      }),
  );
  show('#start-up', ...warmups);
}

function describeSale(sale: SaleJob): HTMLElement {
  const { id, state, label, cache, ratePerSecond, startAt, keepUntil, instances, error } = sale;
  const title = label ?? `${plural(sale.total, 'key')} of ${cache}`;
  const isOpen = state !== 'cancelled' && Date.parse(keepUntil) > Date.now();
  const plan = [
    `Job ${id}`,
    `${count(ratePerSecond)} a second`,
    `${state === 'scheduled' ? 'starts' : 'from'} ${moment(startAt)}`,
    ...(state === 'cancelled' ? [] : [`kept until ${moment(keepUntil)}`]),
  ];
  const question = `Cancel job ${id}, "${title}"? What it has warmed will no longer be kept for the sale.`;
  const cancel = isOpen && h('button', { 'data-id': id, 'data-question': question }, 'Cancel…');
  const remarks: (string | false)[] = [
    sale.total === 0 && 'It found no published product.',
    error ?? false,
    isOpen && state !== 'scheduled' && sale.warmed > 0 && describeHolders(instances, sale.warmed),
    plan.join(', '),
  ];
  return job(title, outcomeOf(sale, isOpen), sale, remarks, cancel);
}

/** Green only when every key is warm, and in every instance's memory. */
function outcomeOf(sale: SaleJob, isOpen: boolean): Outcome {
  const { state, instances } = sale;
  if (state === 'cancelled') return ['quiet', state];
  if (state === 'failed') return ['bad', state];
  if (sale.total === 0) return ['warn', 'nothing to warm'];
  if (state === 'scheduled') return ['info', state];
  if (!isOpen) return ['quiet', 'over'];
  if (instances.some((holder) => holder.state === 'full')) return ['warn', 'memory full'];
  if (state === 'running') return ['accent', state];
  const isHeld = instances.length > 0 && instances.every((holder) => holder.state === 'complete');
  return isHeld || sale.warmed === 0 ? finished(sale) : ['accent', 'filling memory'];
}

function finished({ warmed, failed }: Tally): Outcome {
  if (failed > 0) return ['warn', 'partly failed'];
  return warmed === 0 ? ['warn', 'nothing found'] : ['good', 'done'];
}

function describeHolders(holders: readonly SaleHolder[], warmed: number): string {
  if (holders.length === 0) return 'No instance has reported holding any yet.';
  const held = holders.map((holder) => holder.held);
  const [least, most] = [Math.min(...held), Math.max(...held)];
  const amount =
    least >= warmed ? 'all' : least === most ? count(least) : `${count(least)} to ${count(most)}`;
  const where = holders.length === 1 ? 'the one instance' : `each of ${holders.length} instances`;
  const full = holders.filter(({ state }) => state === 'full').length;
  const advice = ` ${plural(full, 'instance')} cannot hold more, so the rest come from Redis or Postgres. Raise CACHE_MEMORY.`;
  return `In memory: ${amount}, on ${where}.${full > 0 ? advice : ''}`;
}

const handled = ({ warmed, missing, failed }: Tally) => warmed + missing + failed;

function job(
  title: string,
  [tone, words]: Outcome,
  tally: Tally,
  remarks: (string | false)[],
  action?: Child,
) {
  const { total, warmed, missing, failed } = tally;
  const progress = [
    `${count(warmed)} of ${count(total)} loaded`,
    missing > 0 && `${count(missing)} not found or not published`,
    failed > 0 && `${count(failed)} failed`,
  ];
  return h(
    'li',
    {},
    row(h('span', {}, title), badge(tone, words), action),
    bar(tone, handled(tally), total, title),
    total > 0 && note(progress.filter(Boolean).join(', ')),
    ...remarks.map((remark) => remark && note(remark)),
  );
}

import type { Instance, SaleJob, Status } from 'nestjs-preheat';
import { call, type ForecastJob } from './api.js';
import { badge, bar, type Child, h, note, onButton, row, show, type Tone } from './dom.js';
import { count, moment, plural, size } from './format.js';
import { attempt } from './forms.js';

type Tally = Pick<SaleJob, 'total' | 'warmed' | 'missing' | 'failed'>;
type Outcome = readonly [tone: Tone, words: string];
type Remark = string | false;

const PHASES = { blocking: 'before taking traffic', background: 'after taking traffic' };
const RAISE = 'Raise the memory cap, or warm fewer.';

/** As of the last status. */
let fleet: readonly Instance[] = [];
let cachesOff: readonly string[] = [];

export function setUpCancelling(): void {
  onButton('#sales', ({ id, question = '' }) => {
    if (confirm(question))
      void attempt('#cancel-error', () => call('DELETE', `warmups/${id}`).then(showSales));
  });
}

export async function showSales(): Promise<void> {
  show('#sales', ...(await call<ForecastJob[]>('GET', 'warmups')).map(describeSale));
}

export function showSalesLoss(reason: string): void {
  show('#sales', h('li', {}, note(`The warm-ups cannot be listed. ${reason}`)));
}

export function showStartUp({ caches, instances, instance }: Status): void {
  fleet = instances;
  cachesOff = caches.filter(({ isOff }) => isOff).map(({ name }) => name);
  const own = instances.find(({ id }) => id === instance)?.name;
  const warmups = caches.flatMap(({ name, warmups: phases }) =>
    phases
      .filter(({ total }) => total > 0)
      .map((tally) => {
        const { warmed, held = warmed } = tally;
        const isFull = held < warmed;
        const unfinished: Outcome =
          tally.held === undefined ? ['accent', 'running'] : ['quiet', 'cache was off'];
        const outcome: Outcome =
          handled(tally) < tally.total ? unfinished : isFull ? ['warn', 'memory full'] : finished(tally);
        const remark = isFull && `Only ${count(held)} of them fit in the memory of ${own}. ${RAISE}`;
        return job(`Start-up: ${name}, ${PHASES[tally.phase]}`, outcome, tally, [remark]);
      }),
  );
  show('#start-up', ...warmups);
}

function describeSale(sale: ForecastJob): HTMLElement {
  const { id, state, label, cache, ratePerSecond, startAt, keepUntil, error } = sale;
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
  const remarks: Remark[] = [
    sale.total === 0 && 'It found nothing to load.',
    error?.replace('keepUntil', '“Keep until”') ?? false,
    describeForecast(sale),
    ...(isOpen && state !== 'scheduled' && sale.warmed > 0 ? describeHolders(sale) : []),
    plan.join(', '),
  ];
  return job(title, outcomeOf(sale, isOpen), sale, remarks, cancel);
}

/** Green only when every key is warm, valid, and in every instance's memory. */
function outcomeOf(sale: ForecastJob, isOpen: boolean): Outcome {
  const { state, instances } = sale;
  if (state === 'cancelled') return ['quiet', state];
  if (state === 'failed') return ['bad', state];
  if (sale.total === 0) return ['warn', 'nothing to warm'];
  if (state === 'scheduled') return tooSmallFor(sale).length > 0 ? ['warn', 'may not fit'] : ['info', state];
  if (!isOpen) return ['quiet', 'over'];
  if (cachesOff.includes(sale.cache)) return ['warn', 'cache is off'];
  if (instances.some((holder) => holder.state === 'full')) return ['warn', 'memory full'];
  if (state === 'running') return ['accent', state];
  if (sale.warmed === 0) return finished(sale);
  const isLoading = instances.length === 0 || instances.some((holder) => holder.state === 'loading');
  if (isLoading || unheardOf(sale).length > 0) return ['accent', 'filling memory'];
  return instances.some(({ held }) => held < sale.warmed) ? ['warn', 'partly held'] : finished(sale);
}

function finished({ warmed, missing, failed }: Tally): Outcome {
  if (failed > 0) return ['warn', 'partly failed'];
  if (warmed === 0) return ['warn', 'nothing found'];
  return missing > 0 ? ['warn', 'partly found'] : ['good', 'done'];
}

const unheardOf = ({ instances }: SaleJob) =>
  fleet.filter(({ id }) => !instances.some(({ instance }) => instance === id));

function describeHolders(sale: SaleJob): Remark[] {
  const { instances: holders, total } = sale;
  if (holders.length === 0) return ['No instance has reported holding any yet.'];
  const held = [...holders.map((holder) => holder.held), ...unheardOf(sale).map(() => 0)];
  const [least, most] = [Math.min(...held), Math.max(...held)];
  const range = least === most ? count(least) : `${count(least)} to ${count(most)}`;
  const where = held.length === 1 ? 'the one instance' : `each of ${held.length} instances`;
  const full = holders.filter(({ state }) => state === 'full').map(({ instance }) => nameOf(instance));
  return [
    `In memory: ${least >= total ? 'all' : `${range} of ${count(total)}`}, on ${where}.`,
    full.length > 0 &&
      `No room for more on ${full.join(', ')}, so the rest come from Redis or Postgres. ${RAISE}`,
  ];
}

/** An instance's id is its name and a suffix. */
const nameOf = (id: string) => id.slice(0, id.lastIndexOf(':'));

const tooSmallFor = ({ bytes, bytesOfOthers = 0 }: ForecastJob) =>
  fleet.filter(
    ({ pinnableBytes = Infinity }) => bytes !== undefined && bytes + bytesOfOthers > pinnableBytes,
  );

function describeForecast(sale: ForecastJob): Remark {
  const { bytes, bytesOfOthers } = sale;
  if (!bytes) return false;
  const need = `It will need about ${size(bytes)}${bytesOfOthers ? `, beside ${size(bytesOfOthers)} for earlier jobs` : ''}.`;
  const limits = tooSmallFor(sale).map(({ name, pinnableBytes = 0 }) => `${size(pinnableBytes)} on ${name}`);
  return limits.length > 0 ? `${need} Jobs may take only ${limits.join(', ')}. ${RAISE}` : need;
}

const handled = ({ warmed, missing, failed }: Tally) => warmed + missing + failed;

function job(title: string, [tone, words]: Outcome, tally: Tally, remarks: Remark[], action?: Child) {
  const { total, warmed, missing, failed } = tally;
  const progress = [
    `${count(warmed)} of ${count(total)} loaded`,
    missing > 0 && `${count(missing)} not found or hidden`,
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

import type { Instance, Sample } from 'nestjs-preheat';

/** What can answer a read, from the cheapest, each with the name of its colour in the style sheet. */
export const LEVELS = [
  { name: 'memory', label: 'Memory', colour: 'accent' },
  { name: 'filtered', label: 'Filter', colour: 'good' },
  { name: 'redis', label: 'Redis', colour: 'violet' },
  { name: 'database', label: 'Postgres', colour: 'info' },
  { name: 'stale', label: 'Stale', colour: 'warn' },
  { name: 'unavailable', label: '503', colour: 'bad' },
] as const;

type Reads = Pick<Sample, (typeof LEVELS)[number]['name']>;

export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);
export const allReads = (reads: Reads) => sum(LEVELS.map(({ name }) => reads[name]));
/** Fresh answers that needed no load. */
export const hits = ({ memory, filtered, redis }: Reads) => memory + filtered + redis;

/** Each product also reads its shop and its category, so a sum over all caches would count it three times. */
export const productReads = (instances: readonly Instance[], count = allReads) =>
  sum(instances.flatMap(({ readsByCache }) => readsByCache?.product ?? []).map(count));

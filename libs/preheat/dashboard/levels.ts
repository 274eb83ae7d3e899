import type { Instance, Sample } from 'nestjs-preheat';
import type { DashboardStatus } from './api.js';
import { capitalized } from './format.js';

/** What can answer a read, from the cheapest, each with the name of its colour in the style sheet. */
export const LEVELS = [
  { name: 'memory', label: 'Memory', colour: 'accent' },
  { name: 'filtered', label: 'Filter', colour: 'good' },
  { name: 'redis', label: 'Redis', colour: 'violet' },
  { name: 'database', label: 'Postgres', colour: 'info' },
  { name: 'bypassed', label: 'Bypassed', colour: 'muted' },
  { name: 'stale', label: 'Stale', colour: 'warn' },
  { name: 'unavailable', label: '503', colour: 'bad' },
] as const;

type Reads = Pick<Sample, (typeof LEVELS)[number]['name']>;

export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);
export const allReads = (reads: Reads) => sum(LEVELS.map(({ name }) => reads[name] ?? 0));
/** Answers that needed no load. A stale one is among them, since it too came from a cache. */
export const hits = ({ memory, filtered, redis, stale }: Reads) => memory + filtered + redis + stale;

/** A second's reads of the subject's cache, or else of all. One product may also read its shop, and must not count twice. */
export const mainReads = ({ subject }: DashboardStatus, instances: readonly Instance[], count = allReads) =>
  sum(
    instances
      .flatMap(({ readsByCache }) => Object.entries(readsByCache))
      .map(([cache, reads]) => (!subject || cache === subject.cache ? count(reads) : 0)),
  );

export const readsLabel = ({ subject }: DashboardStatus) =>
  subject ? `${capitalized(subject.noun)} reads` : 'Reads';

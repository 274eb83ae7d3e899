import type { Mark } from './change-log.js';
import { literals } from './feed-connection.js';

/** A snapshot reads `xmin:xmax:ids in progress`. */
export function toMark({ snapshot, fingerprints }: Pick<Mark, 'snapshot' | 'fingerprints'>): Mark {
  const [xmin, xmax, inProgress] = snapshot.split(':');
  const position = Number(xmax) - (inProgress ? inProgress.split(',').length : 0);
  return { snapshot, fingerprints, position, xmin: Number(xmin), xmax: Number(xmax) };
}

export const markRow = (epoch: number, { position, snapshot, fingerprints }: Mark) =>
  `ROW(${literals(epoch, position, snapshot, JSON.stringify(fingerprints))}, now())::preheat.marks`;

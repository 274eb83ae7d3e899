/** A moment in one database's history of commits. What is loaded after it sees all that it saw. */
export interface Stamp {
  /** Stamps compare only within one epoch. */
  readonly epoch: number;
  /** How many transactions had finished. A higher position sees all that a lower one sees. */
  readonly position: number;
  /** Every transaction with a lower id had finished. */
  readonly xmin: number;
}

/** When one or more changes were noticed, and the highest id among the transactions that made them. */
export interface Sighting {
  readonly position: number;
  readonly xid: number;
}

/**
 * Instances poll at different moments, so each notices a change at a position of its own:
 *
 *     T commits → A polls at 101 and reloads → B polls at 103
 *
 * By position alone B would distrust A's entry and load it again. But the xmin of A's stamp shows that T had ended.
 */
export function hasSeen(stamp: Stamp, sighting: Sighting | undefined): boolean {
  return sighting === undefined || stamp.position >= sighting.position || stamp.xmin > sighting.xid;
}

/** Merges two sightings. A stamp that has seen the result has seen both. */
export function later(a: Sighting | undefined, b: Sighting): Sighting {
  if (a === undefined || (b.position >= a.position && b.xid >= a.xid)) return b;
  return { position: Math.max(a.position, b.position), xid: Math.max(a.xid, b.xid) };
}

/** A sighting of all that had committed in a snapshot, for changes whose transactions are not known. */
export function everythingIn(snapshot: { readonly position: number; readonly xmax: number }): Sighting {
  return { position: snapshot.position, xid: snapshot.xmax - 1 };
}

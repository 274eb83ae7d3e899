import type { Sightings } from './sightings.js';

/** The most of the memory cap that remembered changes may take. Entries use whatever they leave. */
const SHARE_OF_THE_CAP = 0.1;
/** After a start, nothing shows yet what the entries in Redis depend on, so all keys are kept for this many rounds. */
const ROUNDS_OF_GRACE = 2;

export interface MemoryCap {
  readonly capacity: number;
  /** Keeps this many bytes of the cap from entries, in place of what was reserved before. */
  reserve(bytes: number): void;
}

/** One budget for the keys that all topics remember. */
export class ChangeMemory {
  bytes = 0;
  /** Those that hold any keys, so that upkeep does not grow with the number of tables. */
  private readonly holders = new Set<Sightings>();
  /** The feed's position at earlier rounds of upkeep, oldest first. */
  private rounds: { readonly at: number; readonly position: number }[] = [];
  private graceLeft = ROUNDS_OF_GRACE;

  constructor(private readonly cap: MemoryCap) {}

  get keepsAllKeys(): boolean {
    return this.graceLeft > 0;
  }

  /** The feed is about to replay the log's history. */
  startOver(): void {
    this.rounds = [];
    this.graceLeft = ROUNDS_OF_GRACE;
  }

  /** Call it after a holder has grown or shrunk by `bytes`. */
  account(holder: Sightings, bytes: number): void {
    if (bytes === 0) return;
    this.bytes += bytes;
    if (holder.bytes > 0) this.holders.add(holder);
    else this.holders.delete(holder);
    if (bytes > 0) while (this.bytes > this.cap.capacity * SHARE_OF_THE_CAP) this.mostExpendable().shrink();
    this.cap.reserve(this.bytes);
  }

  /** One round of upkeep. It lets go of the keys that nobody asks about, and of those older than any entry can be. */
  release(at: number, position: number, longestLife: number): void {
    this.graceLeft = Math.max(this.graceLeft - 1, 0);
    if (position !== this.rounds.at(-1)?.position) this.rounds.push({ at, position });
    const outlived = this.rounds.splice(
      0,
      this.rounds.findLastIndex((round) => at - round.at > longestLife) + 1,
    );
    for (const demand of new Set([...this.holders].map((holder) => holder.demand))) demand.endRound();
    for (const holder of this.holders) {
      const upTo = holder.demand.isNeeded || this.keepsAllKeys ? outlived.at(-1)?.position : Infinity;
      if (upTo !== undefined) holder.forgetUpTo(upTo);
    }
  }

  /** The largest of those that nothing needs, or else of all. */
  private mostExpendable(): Sightings {
    return [...this.holders].reduce((chosen, other) => {
      const { isNeeded } = other.demand;
      return (isNeeded === chosen.demand.isNeeded ? other.bytes > chosen.bytes : !isNeeded) ? other : chosen;
    });
  }
}

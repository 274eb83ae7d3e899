/** After so many keys in a row that Redis lacked and nobody else was loading, it is taken to lack the next too. */
const LONG_RUN = 256;
/** Even then, one live look in so many is made, to see whether that has changed. */
const PROBE_EVERY = 16;

/** What the last looks in Redis say of the next. A wrong guess costs a round trip or a load, never a wrong answer. */
export class RedisOdds {
  /** Redis lacked most of the last keys, so the next look asks for leases straight away. */
  expectsMisses = true;
  private run = 0;
  private skipped = 0;

  /** Of the `keys` of one look, `lacked` had no usable record, and `leased` of those were left to this instance. */
  note(keys: number, lacked: number, leased: number, isLive: boolean): void {
    this.expectsMisses = lacked > keys / 2;
    if (leased < keys) this.endRun();
    else if (isLive) this.run += keys;
  }

  endRun(): void {
    this.run = 0;
  }

  /** Under a crawler every key is new to the whole fleet, and a look would only add its round trip to each miss. */
  skipsLiveLook(): boolean {
    return this.run >= LONG_RUN && ++this.skipped % PROBE_EVERY !== 0;
  }
}

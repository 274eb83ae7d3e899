import { Injectable } from '@nestjs/common';

/** Entries that are written together must not expire together. */
@Injectable()
export class Jitter {
  /** Only ever shorter, so that a lifetime stays an upper bound. */
  shorten(life: number, share: number): number {
    return life * (1 - share * Math.random());
  }
}

import { Injectable } from '@nestjs/common';

/** Stands for every cache, wherever a switch is named. */
export const ALL_CACHES = '*';

export interface Switch {
  readonly isOff: boolean;
}

/** Which caches an operator has switched off, as far as this instance has heard. The feed brings the news. */
@Injectable()
export class Switches {
  private readonly byName = new Map<string, { isOff: boolean }>();
  private names: ReadonlySet<string> = new Set();

  /** The names that were switched off, which may include `ALL_CACHES`. */
  get off(): string[] {
    return [...this.names].sort();
  }

  /** The same object every time, so that a hit only reads a field. */
  of(name: string): Switch {
    const known = this.byName.get(name) ?? { isOff: this.isOff(name) };
    this.byName.set(name, known);
    return known;
  }

  isOff(name: string): boolean {
    return this.names.has(name) || this.names.has(ALL_CACHES);
  }

  set(off: Iterable<string>): void {
    this.names = new Set(off);
    for (const [name, one] of this.byName) one.isOff = this.isOff(name);
  }
}

/** Seeded choices (Park and Miller's generator). Timing differs from run to run; what is attempted does not. */
export class Dice {
  private state: number;

  constructor(seed: number) {
    this.state = (Math.abs(seed) % 2_147_483_646) + 1;
  }

  /** From `least` to `most`, both included. */
  between(least: number, most: number): number {
    this.state = (this.state * 48_271) % 2_147_483_647;
    return least + (this.state % (most - least + 1));
  }

  oneIn(sides: number): boolean {
    return this.between(1, sides) === 1;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }

  /** Dice for one of several concurrent actors, whose throws must not depend on each other's. */
  fork(): Dice {
    return new Dice(this.between(0, 2 ** 30) ^ 0x2545f491);
  }
}

import { Injectable, Logger } from '@nestjs/common';
import { outsideLoads } from '../postgres/load-context.js';

const MOST_FOR_ONE_CACHE = 20;

/** Tells the log why a cache or a method is not cached. It says each thing once. */
@Injectable()
export class Warnings {
  private readonly logger = new Logger('Preheat');
  private readonly said = new Map<string, Set<string>>();

  say(cache: string, reason: string, what = 'runs uncached'): void {
    const said = this.said.get(cache) ?? new Set();
    if (said.has(reason) || said.size >= MOST_FOR_ONE_CACHE) return;
    this.said.set(cache, said.add(reason));
    outsideLoads(() => this.logger.warn(`"${cache}" ${what}, because ${reason}`));
  }
}

import { Settings } from '../../libs/preheat/src/settings.js';
import { MemoryStore } from '../../libs/preheat/src/stores/memory.js';
import { Resident } from '../../libs/preheat/src/stores/queue.js';

/** Makes a cache of so many entries, as a function that reads a key and tells whether it was a hit. */
export type Policy = (entries: number) => (key: string) => boolean;

class Kilobyte extends Resident {
  constructor(id: string) {
    super(id, 1_024);
  }
}

/** The library's own store. The share that it sets aside for absences counts against it. */
export const preheat: Policy = (entries) => {
  const partition = new MemoryStore(Settings.from({ memory: `${entries}kb` })).partition<Kilobyte>('trace');
  return (key) => {
    const held = partition.get(key);
    if (held) partition.use(held);
    else partition.put(new Kilobyte(key), 'new');
    return held !== undefined;
  };
};

export const lru: Policy = (entries) => {
  const keys = new Set<string>();
  return (key) => {
    const isHit = keys.delete(key);
    keys.add(key);
    if (keys.size > entries) takeOldest(keys);
    return isHit;
  };
};

/** After Yang et al., SOSP 2023: a small queue of 10%, left for the main one after two reads, and ghosts. */
export const s3Fifo: Policy = (entries) => {
  const [small, main, ghosts] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const reads = new Map<string, number>();
  const mainSize = entries - Math.floor(entries / 10);

  const step = () => {
    const isFromMain = main.size > mainSize || small.size === 0;
    const key = takeOldest(isFromMain ? main : small);
    const count = reads.get(key) ?? 0;
    if (count >= (isFromMain ? 1 : 2)) {
      main.add(key);
      reads.set(key, isFromMain ? count - 1 : 0);
      return;
    }
    reads.delete(key);
    if (!isFromMain && ghosts.add(key).size > mainSize) takeOldest(ghosts);
  };

  return (key) => {
    const count = reads.get(key);
    if (count !== undefined) {
      reads.set(key, Math.min(count + 1, 3));
      return true;
    }
    const queue = ghosts.delete(key) ? main : small;
    while (reads.size >= entries) step();
    queue.add(key);
    reads.set(key, 0);
    return false;
  };
};

function takeOldest(keys: Set<string>): string {
  const [oldest = ''] = keys;
  keys.delete(oldest);
  return oldest;
}

import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Settings } from '../settings.js';
import { MemoryStore, type Standing } from './memory.js';
import { Resident } from './queue.js';

class Thing extends Resident {}

/** Room for 98 values of 1 kB, and 2 absences. */
function setUp() {
  const memory = new MemoryStore(Settings.from({ memory: '100kb' }));
  const partition = memory.partition<Thing>('things');
  const read = (id: string, standing: Standing = 'new') => {
    const held = partition.get(id);
    if (held) partition.use(held);
    else partition.put(new Thing(id, 1_024), standing);
  };
  const names = (prefix: string, count: number) => Array.from({ length: count }, (_, at) => `${prefix}${at}`);
  const held = (ids: string[]) => ids.filter((id) => partition.get(id)).length;
  return { memory, partition, read, names, held };
}

describe('memory', () => {
  it.each(['read again', 'warmed as hot'])('keeps what was %s while a crawler passes through', (how) => {
    const { read, names, held } = setUp();
    const hot = names('hot', 80);
    for (const id of how === 'read again' ? [...hot, ...hot, ...hot] : hot)
      read(id, how === 'read again' ? 'new' : 'hot');

    for (const id of names('cold', 5_000)) read(id);

    expect(held(hot)).toBe(80);
  });

  it('lets a new hot set displace an old one', () => {
    const { read, names, held } = setUp();
    for (const set of ['old', 'new'])
      for (let round = 0; round < 6; round++) names(set, 70).forEach((id) => read(id));

    expect(held(names('new', 70))).toBe(70);
  });

  it('keeps pins as far as they fit, and leaves room for other traffic', () => {
    const { read, names, held } = setUp();
    for (const id of names('sale', 200)) read(id, 'pinned');

    for (let round = 0; round < 3; round++) names('other', 10).forEach((id) => read(id));

    expect([held(names('sale', 80)), held(names('other', 10))]).toEqual([80, 10]);
  });

  it('does not empty itself for a value that is too large to keep', () => {
    const { partition, read, names, held } = setUp();
    names('small', 50).forEach((id) => read(id));

    partition.put(new Thing('giant', 90_000), 'hot');

    expect([held(names('small', 50)), held(['giant'])]).toEqual([50, 0]);
  });

  it('counts exactly what it holds, and never passes its cap', () => {
    const step = fc.record({
      action: fc.constantFrom('put', 'put', 'again', 'use', 'grow', 'forget'),
      id: fc.nat(40).map(String),
      size: fc.integer({ min: 1, max: 20_000 }),
      standing: fc.constantFrom<Standing>('new', 'hot', 'absent', 'pinned'),
    });
    const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
      const { memory, partition } = setUp();
      return steps.every(({ action, id, size, standing }) => {
        const held = partition.get(id);
        if (action === 'put') partition.put(new Thing(id, size), standing);
        else if (action === 'forget') partition.forget(id);
        else if (held && action === 'again') partition.put(held, standing);
        else if (held && action === 'use') partition.use(held);
        else if (held) memory.grow(held, size);
        const total = [...partition.values()].reduce((sum, thing) => sum + thing.size, 0);
        return memory.bytes === total && total <= memory.capacity;
      });
    });

    expect(fc.check(property, { seed: 1 }).counterexample).toBeNull();
  });
});

import { expect, it } from '@jest/globals';
import { ChangeMemory } from './change-memory.js';
import { Demand } from './demand.js';
import { Sightings } from './sightings.js';

const stampAt = (position: number, xmin = 0) => ({ epoch: 1, position, xmin });
const newSightings = (capacity = Infinity) =>
  new Sightings(new Demand(true), new ChangeMemory({ capacity, reserve() {} }));

it('trusts a stamp that is past the sighting, or past the transaction itself', () => {
  const sightings = newSightings();

  sightings.record(['kettle'], { position: 103, xid: 100 });

  const stamps = [stampAt(102, 100), stampAt(103, 90), stampAt(101, 101)];
  expect(stamps.map((stamp) => sightings.since(stamp, 'kettle'))).toEqual([true, false, false]);
  expect([sightings.since(stampAt(1), 'teapot'), sightings.since(stampAt(1), null)]).toEqual([false, true]);
});

it('remembers the higher transaction when a lower one commits later', () => {
  const sightings = newSightings();

  sightings.record(['kettle'], { position: 110, xid: 108 });
  sightings.record(['kettle'], { position: 111, xid: 100 });

  expect(sightings.since(stampAt(105, 105), 'kettle')).toBe(true);
});

/** A thousand keys at each position from 1. */
function sightingsOf(positions: number, capacity?: number) {
  const sightings = newSightings(capacity);
  for (let position = 1; position <= positions; position++)
    sightings.record(keysAt(position), { position, xid: position });
  return sightings;
}

const keysAt = (position: number) => Array.from({ length: 1_000 }, (_, at) => `${position}.${at}`);

it('misses none of 200,000 keys, and takes few others for changed', () => {
  const sightings = sightingsOf(200);
  const changed = (position: number) => keysAt(position).filter((key) => sightings.since(stampAt(0), key));

  expect([1, 20, 21, 100, 200].map((position) => changed(position).length)).toEqual(Array(5).fill(1_000));
  expect(changed(201).length).toBeLessThan(20);
});

it('takes what it has forgotten for a change to every key, and still trusts later stamps', () => {
  const sightings = sightingsOf(1_070);

  expect(sightings.since(stampAt(10), 'untouched')).toBe(true);
  expect(sightings.since(stampAt(1_050), 'untouched')).toBe(false);
});

it.each([1e3, 1e6, 16e6])('misses no change within a tenth of a cap of %i bytes', (capacity) => {
  const sightings = sightingsOf(60, capacity);
  const missed = (position: number) =>
    keysAt(position).filter((key) => !sightings.since(stampAt(position - 1), key));

  expect([1, 30, 59, 60].flatMap(missed)).toEqual([]);
  expect(sightings.bytes).toBeLessThanOrEqual(capacity / 10);
});

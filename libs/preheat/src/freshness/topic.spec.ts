import { expect, it } from '@jest/globals';
import { Sightings } from './topic.js';

const stampAt = (position: number, xmin = 0) => ({ epoch: 1, position, xmin });

it('trusts a stamp that is past the sighting, or past the transaction itself', () => {
  const sightings = new Sightings();

  sightings.record(['kettle'], { position: 103, xid: 100 });

  const stamps = [stampAt(102, 100), stampAt(103, 90), stampAt(101, 101)];
  expect(stamps.map((stamp) => sightings.since(stamp, 'kettle'))).toEqual([true, false, false]);
  expect([sightings.since(stampAt(1), 'teapot'), sightings.since(stampAt(1), null)]).toEqual([false, true]);
});

it('remembers the higher transaction when a lower one commits later', () => {
  const sightings = new Sightings();

  sightings.record(['kettle'], { position: 110, xid: 108 });
  sightings.record(['kettle'], { position: 111, xid: 100 });

  expect(sightings.since(stampAt(105, 105), 'kettle')).toBe(true);
});

it('takes what it has forgotten for a change to every key, and still trusts later stamps', () => {
  const sightings = new Sightings();

  for (let position = 1; position <= 150; position++) {
    const keys = Array.from({ length: 1_000 }, (_, at) => `${position}.${at}`);
    sightings.record(keys, { position, xid: position });
  }

  expect(sightings.since(stampAt(0), '1.0')).toBe(true);
  expect(sightings.since(stampAt(10), 'untouched')).toBe(true);
  expect(sightings.since(stampAt(75), 'untouched')).toBe(false);
});

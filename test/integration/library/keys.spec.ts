import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { EntitySchema, type EntitySchemaColumnOptions } from 'typeorm';
import { ExistenceFilters, InvalidKeyError } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { cacheOf, ownApps } from './own-app.js';

const { appOf } = ownApps();

const LABELS = ['plain', 'With "quotes"', 'a,b'];
const awkward = fc.string({ unit: fc.constantFrom(...Array.from('aA "\'\\,{}[]:\n\t\b\x01\x7f\u2028é🫖')) });
const text = fc
  .oneof(awkward, fc.string({ unit: 'binary' }), fc.constantFrom('', 'NULL', '007'))
  .filter((one) => !one.includes('\0'));

/** Each type of column, its values, and another way in which a caller might write one. */
const KINDS = {
  smallint: {
    column: { type: 'smallint' },
    values: fc.integer({ min: -32_768, max: 32_767 }),
    respell: String,
  },
  integer: {
    column: { type: 'integer' },
    values: fc.integer(),
    respell: (key) => String(key).replace(/\d/, '00$&'),
  },
  bigint: {
    column: { type: 'bigint' },
    values: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String),
    respell: BigInt,
  },
  uuid: {
    column: { type: 'uuid' },
    values: fc.uuid(),
    respell: (key) => key.toUpperCase().replaceAll('-', ''),
  },
  text: { column: { type: 'text' }, values: text, respell: String },
  varchar: { column: { type: 'varchar', length: 40 }, values: text, respell: String },
  enum: { column: { type: 'enum', enum: LABELS }, values: fc.constantFrom(...LABELS), respell: String },
} satisfies Record<string, { column: EntitySchemaColumnOptions; values: unknown; respell: unknown }>;
type Kind = keyof typeof KINDS;

function tableOf(kinds: Kind[]) {
  const key = kinds.map((kind) => [`${kind}Part`, { ...KINDS[kind].column, primary: true }]);
  const columns = { ...Object.fromEntries(key), price: { type: 'integer', default: 10 } };
  return new EntitySchema({ name: 'things', columns });
}

const SHAPES: Kind[][] = [
  ...Object.keys(KINDS).map((kind) => [kind as Kind]),
  ['uuid', 'bigint'],
  ['enum', 'text', 'integer', 'varchar'],
];

describe.each(SHAPES.map((kinds) => [kinds.join(' + '), kinds] as const))('a key of %s', (_, kinds) => {
  it('is spelled alike by callers, triggers, the loader and the existence filter', async () => {
    const parts = fc.tuple(...kinds.map((kind) => KINDS[kind].values as fc.Arbitrary<string | number>));
    const rows = [
      ...new Map(
        fc.sample(parts, { seed: 6, numRuns: 150 }).map((row) => [JSON.stringify(row), row]),
      ).values(),
    ];
    const fields = (row: unknown[]) => Object.fromEntries(kinds.map((kind, at) => [`${kind}Part`, row[at]]));
    const keyOf = (row: unknown[]) => (kinds.length === 1 ? row[0] : fields(row));
    const respelled = rows.map((row) => keyOf(kinds.map((kind, at) => KINDS[kind].respell(row[at]!))));

    const Thing = tableOf(kinds);
    const Things = cacheOf({ watch: Thing });
    const Checked = cacheOf({ name: 'checked', watch: Thing, policy: 'version' });
    const { app, dataSource, commit } = await appOf([Things, Checked], { entities: [Thing] });
    const [cache, checked] = [app.get(Things), app.get(Checked)];
    const pricesAre = async (price: number | undefined) => {
      const expected = rows.map((row) => price && { ...fields(row), price });
      expect(await cache.getMany(rows.map(keyOf))).toEqual(expected);
      expect(await checked.getMany(respelled)).toEqual(expected);
      const again = await cache.readMany(respelled);
      expect(again.map(({ source, value }) => [source, value])).toEqual(
        expected.map((row) => ['memory', row]),
      );
    };
    const insert = (some: unknown[][]) => dataSource.manager.insert(Thing, some.map(fields));

    // The filter finds half of the rows by its scan, and hears of the rest from the trigger.
    await insert(rows.slice(0, rows.length >> 1));
    const filter = app.get(ExistenceFilters).all[0]!;
    await eventually(async () => {
      await commit('SELECT');
      filter.learn({ topic: filter.watch.name, keys: null, gone: false });
      await filter.rebuildIfNeeded(new AbortController().signal);
      return filter.isBuilt;
    });
    await insert(rows.slice(rows.length >> 1));
    await commit('SELECT');
    await pricesAre(10);
    await commit('UPDATE things SET price = 12');
    await pricesAre(12);
    await commit('DELETE FROM things');
    await pricesAre(undefined);
  });
});

describe('a key that no row can have', () => {
  const guards = { existenceFilter: false };

  it('is absent, and no error, when the enum lacks it', async () => {
    const Thing = tableOf(['enum']);
    const Things = cacheOf({ watch: Thing, guards });
    const { app } = await appOf([Things], { entities: [Thing], sql: `INSERT INTO things VALUES ('plain')` });

    expect(await app.get(Things).getMany(['fancy', 'plain'])).toMatchObject([undefined, { price: 10 }]);
  });

  it('is absent when it is too large for the column, and a row that no key names does not stop the warm-up', async () => {
    const Thing = tableOf(['integer']);
    const Things = cacheOf({ watch: Thing, key: 'id', guards, warmup: { blocking: 10 } });
    const { app } = await appOf([Things], { entities: [Thing], sql: 'INSERT INTO things VALUES (0), (1)' });
    const cache = app.get(Things);

    expect((await cache.read('1')).source).toBe('memory');
    expect(await cache.get('3000000000')).toBeUndefined();
    await expect(cache.get('0')).rejects.toThrow(InvalidKeyError);
  });
});

it('takes a composite key whose fields have their own names and order', async () => {
  const Thing = tableOf(['text', 'integer']);
  const Things = cacheOf({
    key: { n: 'integer', t: 'text' },
    watch: { entity: Thing, from: ['t', 'n'] },
    warmup: { blocking: 1 },
  });
  const { app, commit } = await appOf([Things], {
    entities: [Thing],
    sql: `INSERT INTO things VALUES ('a', 1)`,
  });
  const cache = app.get(Things);
  expect(await cache.read({ t: 'a', n: 1 })).toMatchObject({ source: 'memory', value: { price: 10 } });

  await commit('UPDATE things SET price = 12');

  expect(await cache.get({ n: 1, t: 'a' })).toMatchObject({ price: 12 });
});

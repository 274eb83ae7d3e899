import { AsyncLocalStorage } from 'node:async_hooks';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable, NotFoundException, Scope, SetMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import pg from 'pg';
import { Cache, Cached, CachedMethod, PreheatAdmin, PreheatMetrics } from 'nestjs-preheat';
import { expectNoStatements, ManualClock, PreheatTestingModule } from 'nestjs-preheat/testing';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';
import { eventually, startRedis } from '../../support/index.js';
import { type App, methodApps, untilKept } from './app.js';

const { start, commit, warnings, closeLater } = methodApps(BLOG_TABLES + BLOG_ROWS);
const request = new AsyncLocalStorage<string>();

class Byline {
  constructor(readonly name: string) {}
  shout = undefined;
  get loud() {
    return this.name.toUpperCase();
  }
}
class Secretive {
  readonly #name = 'hidden';
  reveal() {
    return this.#name;
  }
}

@Cached({ name: 'author', watch: { table: 'authors' } })
class AuthorCache extends Cache<number, { name: string }> {}

@Injectable()
class Blog {
  calls: unknown[][] = [];
  result: (name: string) => unknown = (name) => name;

  constructor(
    private readonly pool: pg.Pool,
    private readonly authors: AuthorCache,
  ) {}

  @CachedMethod({ ttl: '10m' })
  @SetMetadata('role', 'reader')
  async author(id: number, ...rest: unknown[]) {
    this.calls.push([id, ...rest]);
    const { rows } = await this.pool.query('SELECT name FROM authors WHERE id = $1', [id]);
    if (rows.length === 0) throw new NotFoundException();
    return this.result(rows[0].name);
  }

  @CachedMethod({ ttl: '10m' })
  async credits(slug: string) {
    const { rows } = await this.pool.query('SELECT author_id FROM articles WHERE slug = $1', [slug]);
    return [await this.author(rows[0].author_id), (await this.authors.get(2))?.name];
  }

  @CachedMethod({ ttl: '10m', ignoreContext: true })
  async forTenant(id: number) {
    const sql = "SELECT set_config('app.tenant', $1, true) AS tenant FROM authors WHERE id = $2";
    return (await this.pool.query(sql, [request.getStore() ?? 'nobody', id])).rows[0].tenant;
  }

  @CachedMethod({ policy: 'ttl', ttl: '1m', guards: { jitter: 0 } })
  async rate(...args: unknown[]) {
    return this.calls.push(args);
  }

  @CachedMethod({ ttl: '10m' })
  async price(currency: string) {
    await this.pool.query('SELECT FROM authors WHERE id = 1');
    return this.rate(currency);
  }
}

const clock = new ManualClock();
let redis: string;
let app: App;
let blog: Blog;
let keys = 0;
beforeAll(async () => {
  const server = await startRedis();
  closeLater(() => server.stop());
  redis = server.url;
  app = await start([Blog, AuthorCache], { clock, redis: { url: redis, timeout: '10s' } });
  blog = app.get(Blog);
  await blog.credits('tea');
});
beforeEach(async () => {
  await untilKept();
  warnings.length = 0;
  blog.calls = [];
  blog.result = (name) => name;
});

it('answers fifty callers with one call, and later ones with none', async () => {
  const key = ++keys;

  await Promise.all(Array.from({ length: 50 }, () => blog.author(1, key)));

  expect([await blog.author(1, key), blog.calls]).toEqual(['Ann', [[1, key]]]);
  const { memory } = await app.get(PreheatAdmin).explain('Blog.author', `[1, ${key}]`);
  expect(memory.entry?.dependsOn).toEqual(['public.authors: where id is 1']);
  expect(await app.get(PreheatMetrics).registry.metrics()).toMatch(/cache="Blog.author".* [1-9]/);
});

it('never keeps an error, but sends no statement to find it again', async () => {
  for (let calls = 0; calls < 10; calls++)
    await expect(blog.author(7)).rejects.toBeInstanceOf(NotFoundException);

  await expectNoStatements(() => blog.author(7).catch(() => {}));
  expect(blog.calls).toHaveLength(11);
  expect(warnings).toEqual([]);
});

describe('arguments', () => {
  it('are the key, and reach the method as they were given', async () => {
    const all = [
      [1, '1', 1n, [1], '[1]', 0, -0, NaN, '', null, undefined, 'null', true, '\0', '\ud800', '\ufffd'],
      [
        {},
        { a: undefined },
        { a: 1, b: 2 },
        { b: 2, a: 1 },
        { name: 'x', shout: undefined },
        new Byline('x'),
      ],
      [new Date(0), new Date(0).toJSON(), Buffer.from('x'), new Set([1]), new Map([[1, 2]])],
    ].flat();

    for (const argument of [...all, ...all]) await blog.author(2, argument);

    expect(blog.calls).toStrictEqual(all.map((argument) => [2, argument]));
  });

  it.each([
    ['a function', () => () => {}, /holds a function/],
    ['a pool', () => app.pool, /its key holds a/],
    ['a symbol for a name', () => ({ age: { [Symbol.for('gt')]: 5 } }), /a hidden field, Symbol\(gt\)/],
    ['a long text', () => 'x'.repeat(5_000), /over 4000 characters/],
  ])('with %s keep no result, and have their queries cached', async (_, argument, reason) => {
    await blog.author(1, argument());

    expect(await expectNoStatements(() => blog.author(1, argument()))).toBe('Ann');
    expect(blog.calls).toHaveLength(2);
    expect(warnings).toEqual([expect.stringMatching(reason)]);
  });
});

describe('results', () => {
  it("keep their types, and are each caller's own to change", async () => {
    const make = (name: string) => ({ by: new Byline(name), at: [new Date(5)], big: 1n, none: undefined });
    blog.result = make;
    const key = ++keys;

    const first = (await blog.author(1, key)) as ReturnType<typeof make>;
    first.at[0]!.setTime(6);
    first.at.pop();
    Object.assign(first.by, { name: 'changed' });

    expect(await blog.author(1, key)).toStrictEqual(make('Ann'));
    expect(blog.calls).toHaveLength(1);
  });

  it("keep Prisma's decimals, cycles and maps", async () => {
    const { Decimal } = await import('@prisma/client/runtime/client');
    const cycle: Record<string, unknown> = {
      map: new Map([[1, Buffer.from('x')]]),
      price: new Decimal('1.10'),
    };
    blog.result = () => Object.assign(cycle, { cycle });
    const key = ++keys;

    await blog.author(1, key);
    const hit = (await blog.author(1, key)) as {
      cycle: object;
      map: unknown;
      price: InstanceType<typeof Decimal>;
    };

    expect([hit.cycle === hit, hit.map, hit.price.plus('0.2').toString()]).toEqual([true, cycle.map, '1.3']);
    expect(blog.calls).toHaveLength(1);
  });

  it('that cannot be copied are not cached', async () => {
    blog.result = () => new Secretive();
    const key = ++keys;

    for (let calls = 0; calls < 2; calls++)
      expect(((await blog.author(1, key)) as Secretive).reveal()).toBe('hidden');

    expect(warnings).toEqual([expect.stringMatching(/its result holds a Secretive, which has private/)]);
  });

  it('are made by another instance from the statements in Redis', async () => {
    const other = await start([Blog, AuthorCache], { clock, redis: { url: redis, timeout: '10s' } });
    blog.result = other.get(Blog).result = (name) => new Byline(name);
    await blog.author(2);
    const statement = ['SELECT name FROM authors WHERE id = $1', 2];
    await eventually(
      async () => (await app.get(PreheatAdmin).explain('queries', statement)).redis.verdict === 'valid',
    );

    const read = async () => ((await other.get(Blog).author(2)) as Byline).loud;
    expect(await expectNoStatements(read)).toBe('BOB');

    await commit("UPDATE authors SET name = 'Rob' WHERE id = 2");
    expect(await read()).toBe('ROB');
    await other.close();
  });

  it('do not reach a deployment that runs the same code on another schema', async () => {
    @Injectable()
    class Notes {
      schema = '';
      constructor(private readonly pool: pg.Pool) {}

      @CachedMethod({ policy: 'ttl' })
      async note(id: number) {
        return (await this.pool.query(`SELECT body FROM "${this.schema}"."notes" WHERE id = $1`, [id]))
          .rows[0]?.body;
      }
    }
    const deployments: { app: App; schema: string }[] = [];
    for (const schema of ['north', 'south']) {
      await commit(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.notes (id int PRIMARY KEY, body text);
        INSERT INTO ${schema}.notes SELECT id, '${schema}' FROM generate_series(1, 3) id`);
      const deployment = await start([Notes], { clock, redis: { url: redis, timeout: '10s' } });
      deployment.get(Notes).schema = schema;
      await deployment.get(Notes).note(deployments.push({ app: deployment, schema }));
    }
    const [north, south] = deployments.map((each) => each.app) as [App, App];
    await commit('SELECT');
    await north.get(Notes).note(3);
    await eventually(
      async () => (await north.get(PreheatAdmin).explain('Notes.note', [3])).redis.verdict === 'valid',
    );

    expect(await south.get(Notes).note(3)).toBe('south');
    await Promise.all([north.close(), south.close()]);
  });
});

describe('a cached method or cache inside another', () => {
  it('passes its dependencies up, from a load and from a hit alike', async () => {
    for (const [name, slug] of [
      ['Amy', 'tea'],
      ['Ann', 'coffee'],
    ] as const) {
      await blog.credits(slug);
      const { hits } = app.usage('Blog.credits');
      await blog.credits(slug);
      expect(app.usage('Blog.credits').hits).toBe(hits + 1);

      await commit('UPDATE authors SET name = $1 WHERE id = 1', [name]);
      expect((await blog.credits(slug))[0]).toBe(name);
      await commit('UPDATE authors SET name = $1 WHERE id = 2', [slug]);
      expect(await blog.credits(slug)).toEqual([name, slug]);
    }
    expect(warnings).toEqual([]);
  });

  it('passes its lifetime up', async () => {
    const first = await blog.price('EUR');
    expect(await blog.price('EUR')).toBe(first);

    clock.advance('61s');

    expect(await blog.price('EUR')).not.toBe(first);
  });
});

it("runs a method that sets up its connection in each caller's own context", async () => {
  const tenants = ['ann', 'bob', 'cy'];

  expect(await Promise.all(tenants.map((name) => request.run(name, () => blog.forTenant(1))))).toEqual(
    tenants,
  );
  expect(warnings).toEqual([expect.stringMatching(/sets app.tenant on its connection/)]);
});

it("finds the hot arguments of a policy: 'ttl' method, refreshes them, and warms a new instance with them", async () => {
  const warmup = { blocking: 10, detectHot: { window: '2s', threshold: 2 } } as const;
  const caches = {
    'Blog.rate': { warmup, refresh: { tiers: [{ name: 'S', size: 1, every: '200ms' as const }] } },
  };
  const first = await start([Blog, AuthorCache], {
    redis: { url: redis, prefix: 'hot', timeout: '10s' },
    caches,
  });

  await eventually(
    async () => {
      await first.get(Blog).rate('EUR', { since: new Date(7) });
      expect(first.get(Blog).calls.slice(0, 2)).toEqual(Array(2).fill(['EUR', { since: new Date(7) }]));
    },
    { timeoutMs: 30_000 },
  );
  await first.close();
  const second = await start([Blog, AuthorCache], { caches });

  expect(second.get(Blog).calls[0]).toEqual(['EUR', { since: new Date(7) }]);
  await second.close();
});

describe('set-up', () => {
  it('caches the queries of a request-scoped provider, whose results it keeps only by a key', async () => {
    const scoped = await start([{ provide: Blog, useClass: Blog, scope: Scope.REQUEST }, AuthorCache]);
    const [one, other] = [await scoped.resolve(Blog), await scoped.resolve(Blog)];
    other.result = (name) => `Dear ${name}`;
    const name = await one.author(1);

    expect(await expectNoStatements(() => other.author(1))).toBe(`Dear ${String(name)}`);
    expect(warnings).toEqual([expect.stringMatching(/an instance for each request.*Give it a `key`/)]);
    await scoped.close();
  });

  it('refuses an option that makes no sense for a method', async () => {
    class Odd {
      @CachedMethod({ watch: 'authors' } as object)
      async find() {}
    }

    await expect(start([Odd])).rejects.toThrow(/Odd.find has bad options.*"watch"/);
  });

  it('gives each child of a class its own cache', async () => {
    @Injectable()
    class Child extends Blog {
      override result = (name: string) => `${name} junior`;
    }
    const family = await start([Blog, Child, AuthorCache]);

    expect([await family.get(Blog).author(1), await family.get(Child).author(1)]).toEqual([
      'Ann',
      'Ann junior',
    ]);
    await untilKept();
    expect(family.usage('Child.author').misses).toBe(1);
    await family.close();
  });

  it("leaves the method plain in a unit test, with its name and Nest's metadata", async () => {
    const providers = [
      Blog,
      { provide: AuthorCache, useValue: {} },
      { provide: pg.Pool, useValue: { query: async () => ({ rows: [{ name: 'Mock' }] }) } },
    ];
    const module = await Test.createTestingModule({
      imports: [PreheatTestingModule.forRoot()],
      providers,
    }).compile();
    await module.init();
    const method = Reflect.get(Blog.prototype, 'author');

    expect(await module.get(Blog).author(1)).toBe('Mock');
    expect([method.name, Reflect.getMetadata('role', method)]).toEqual(['author', 'reader']);
    await module.close();
  });
});

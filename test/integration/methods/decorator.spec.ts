import { AsyncLocalStorage } from 'node:async_hooks';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable, NotFoundException, Scope, SetMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Exclude } from 'class-transformer';
import pg from 'pg';
import { Cache, Cached, CachedMethod, InvalidKeyError, PreheatAdmin, PreheatMetrics } from 'nestjs-preheat';
import { ManualClock, PreheatTestingModule } from 'nestjs-preheat/testing';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';
import { eventually, startRedis } from '../../support/index.js';
import { type App, methodApps } from './app.js';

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
class Login {
  @Exclude() password = 'hash';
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

  @CachedMethod()
  @SetMetadata('role', 'reader')
  async author(id: number, ...rest: unknown[]) {
    this.calls.push([id, ...rest]);
    const { rows } = await this.pool.query('SELECT name FROM authors WHERE id = $1', [id]);
    if (rows.length === 0) throw new NotFoundException();
    return this.result(rows[0].name);
  }

  @CachedMethod()
  async credits(slug: string) {
    const { rows } = await this.pool.query('SELECT author_id FROM articles WHERE slug = $1', [slug]);
    return [await this.author(rows[0].author_id), (await this.authors.get(2))?.name];
  }

  @CachedMethod({ ignoreContext: true })
  async forTenant(id: number) {
    const sql = "SELECT set_config('app.tenant', $1, true) AS tenant FROM authors WHERE id = $2";
    return (await this.pool.query(sql, [request.getStore() ?? 'nobody', id])).rows[0].tenant;
  }

  @CachedMethod({ policy: 'ttl', ttl: '1m', guards: { jitter: 0 } })
  async rate(_currency: string) {
    return this.calls.push(['rate']);
  }

  @CachedMethod()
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
beforeEach(() => {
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

it('never caches an error, and is not shut off by many', async () => {
  for (let calls = 0; calls < 10; calls++)
    await expect(blog.author(7)).rejects.toBeInstanceOf(NotFoundException);

  expect(blog.calls).toHaveLength(10);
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
    [
      'function',
      () => () => {},
      /Argument 2 of Blog.author\(\) cannot be part of a cache key: this Function/,
    ],
    ['pool', () => app.pool, /Argument 2 .* not a manager, a request or a function/],
    ['manager among options', () => ({ manager: app.pool }), /Argument 2 /],
  ])('may not be a %s', async (_, argument, message) => {
    const call = blog.author(1, argument());

    await expect(call).rejects.toBeInstanceOf(InvalidKeyError);
    await expect(call).rejects.toThrow(message);
  });

  it.each([
    ['are very long', 'x'.repeat(5_000), /over 4000 characters/],
    ['hold an excluded field', new Login(), /marked @Exclude\(\)/],
  ])('that %s are passed straight on', async (_, argument, reason) => {
    for (let calls = 0; calls < 2; calls++) await blog.author(1, argument);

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

    expect(warnings).toEqual([expect.stringMatching(/its result cannot be stored/)]);
  });

  it('reach another instance through Redis, with their classes and dependencies', async () => {
    const other = await start([Blog, AuthorCache], { clock, redis: { url: redis, timeout: '10s' } });
    const key = ++keys;
    blog.result = other.get(Blog).result = (name) => new Byline(name);
    await blog.author(2, key);
    await eventually(
      async () => (await app.get(PreheatAdmin).explain('Blog.author', [2, key])).redis.verdict === 'valid',
    );

    const read = async () => ((await other.get(Blog).author(2, key)) as Byline).loud;
    expect([await read(), await read()]).toEqual(['BOB', 'BOB']);
    expect(other.counts('Blog.author')).toMatchObject({ redis: 1, database: 0 });

    await commit("UPDATE authors SET name = 'Rob' WHERE id = 2");
    expect(await read()).toBe('ROB');
    await other.close();
  });

  it('do not reach a deployment that runs the same code on another schema', async () => {
    @Injectable()
    class Notes {
      schema = '';
      constructor(private readonly pool: pg.Pool) {}

      @CachedMethod()
      async note(id: number) {
        return (await this.pool.query(`SELECT body FROM ${this.schema}.notes WHERE id = $1`, [id])).rows[0]
          ?.body;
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
      const loads = app.counts('Blog.credits').database;
      await blog.credits(slug);
      expect(app.counts('Blog.credits').database).toBe(loads);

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

it('finds hot arguments, refreshes them, and warms a new instance with them', async () => {
  const warmup = { blocking: 10, detectHot: { window: '2s', threshold: 2 } } as const;
  const caches = {
    'Blog.author': { warmup, refresh: { tiers: [{ name: 'S', size: 1, every: '200ms' as const }] } },
  };
  const options = { redis: { url: redis, prefix: 'hot', timeout: '10s' }, caches } as const;
  const first = await start([Blog, AuthorCache], options);
  const args = [1, { since: new Date(7) }] as const;

  await eventually(
    async () => {
      await first.get(Blog).author(...args);
      expect(first.get(Blog).calls.slice(0, 2)).toEqual([args, args]);
    },
    { timeoutMs: 30_000 },
  );
  const second = await start([Blog, AuthorCache], options);

  expect(second.dependencies('Blog.author', args)).toEqual(['authors.id: 1']);
  await Promise.all([first.close(), second.close()]);
});

describe('set-up', () => {
  it('refuses a request-scoped provider', async () => {
    const providers = [{ provide: Blog, useClass: Blog, scope: Scope.REQUEST }, AuthorCache];

    await expect(start(providers)).rejects.toThrow(
      /Blog.author\(\) is a cached method, but its provider is request-scoped/,
    );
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
    expect(family.counts('Child.author').database).toBe(1);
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

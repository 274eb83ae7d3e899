import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import { Column, type DataSource, Entity, PrimaryColumn } from 'typeorm';
import {
  Cache,
  Cached,
  ExistenceFilters,
  Freshness,
  type LoadContext,
  PreheatModule,
  preheatSql,
  type QueryContext,
} from 'nestjs-preheat';
import { createDatabase, patiently } from '../../support/index.js';
import { cleanUpLater, range } from './fleet.js';
import { boot, cacheOf, ownApps, start } from './own-app.js';

const { appOf, connect, database, tablesOf } = ownApps();

@Entity('invoices')
class Invoice {
  @PrimaryColumn('text') tenant!: string;
  @PrimaryColumn('integer') number!: number;
  @Column('integer') total!: number;
}
type InvoiceKey = Pick<Invoice, 'tenant' | 'number'>;

const entities = [Invoice];
const sql = `INSERT INTO invoices SELECT 'acme', n, 100 + n FROM generate_series(1, 3) n;
  INSERT INTO invoices SELECT 'zenith', n, 200 + n FROM generate_series(1, 2) n`;
const mixed = range(1, 3).flatMap((number) => ['acme', 'zenith'].map((tenant) => ({ tenant, number })));
const ACME_1 = { tenant: 'acme', number: 1 };
const totals = async (cache: Cache<InvoiceKey, Invoice>) =>
  (await cache.getMany(mixed)).map((one) => one?.total);

const request = new AsyncLocalStorage<string>();

@Cached({
  name: 'invoice',
  watch: Invoice,
  batchBy: 'tenant',
  ignoreContext: true,
  guards: { existenceFilter: true },
})
class TenantCache extends Cache<InvoiceKey, Invoice> {
  readonly loads: { tenants: string[]; request: string | undefined }[] = [];

  override load(keys: readonly InvoiceKey[], context: LoadContext<InvoiceKey>) {
    this.loads.push({ tenants: keys.map(({ tenant }) => tenant), request: request.getStore() });
    return context.manager.transaction(async (manager) => {
      await manager.query(`SELECT set_config('app.tenant', $1, true)`, [keys[0]?.tenant]);
      return super.load(keys, { ...context, manager });
    });
  }
}

const Invoices = cacheOf<InvoiceKey, Invoice>({ watch: Invoice });

describe('a tenant in the key', () => {
  it("never gets another's row, though their keys share a query", async () => {
    const { app } = await appOf([Invoices], { entities, sql });

    expect(await totals(app.get(Invoices))).toEqual([101, 201, 102, 202, 103, undefined]);
  });

  it('has batches of its own with batchBy, and so works under row-level security, with the documented grants', async () => {
    const role = `tenant_${randomBytes(4).toString('hex')}`;
    const owner = await tablesOf({ entities });
    await owner.query(`${sql}; ${preheatSql(owner, [TenantCache]).up};
      CREATE ROLE ${role} LOGIN PASSWORD 'secret';
      GRANT USAGE ON SCHEMA public, preheat TO ${role};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public, preheat TO ${role};
      ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON invoices USING (tenant = current_setting('app.tenant', true))`);
    const url = Object.assign(new URL(database().url), { username: role, password: 'secret' }).href;
    const app = await start([TenantCache], { dataSource: await connect({ entities, url }) });
    const cache = app.get(TenantCache);
    await app.get(ExistenceFilters).maintain(new AbortController().signal);

    expect(await totals(cache)).toEqual([101, 201, 102, 202, 103, undefined]);
    await owner.query(`UPDATE invoices SET total = 0 WHERE tenant = 'zenith'`);
    await app.get(Freshness).catchUp();
    expect(await totals(cache)).toEqual([101, 0, 102, 0, 103, undefined]);

    expect(cache.loads.map(({ tenants }) => tenants.join()).sort()).toEqual([
      'acme,acme,acme',
      'zenith,zenith',
      'zenith,zenith,zenith',
    ]);
  });
});

describe('a load', () => {
  it("sees neither the request's context nor its transaction, and leaves the request its context", async () => {
    const { app, dataSource } = await appOf([TenantCache], { entities, sql });
    const cache = app.get(TenantCache);

    const seen = await request.run('a request', () =>
      dataSource.transaction(async (manager) => {
        await manager.update(Invoice, ACME_1, { total: 0 });
        return [(await cache.get(ACME_1))?.total, request.getStore()];
      }),
    );

    expect(seen).toEqual([101, 'a request']);
    expect(cache.loads).toEqual([{ tenants: ['acme'], request: undefined }]);
  });

  it("is the caller's own if the check of versions reads the request's context", async () => {
    const totalsOf = (numbers: readonly number[], { query }: QueryContext) =>
      query<Invoice>('SELECT * FROM invoices WHERE tenant = $1 AND number = ANY($2)', [
        request.getStore(),
        numbers,
      ]).then((rows) => new Map(rows.map(({ number, total }) => [number, total])));
    @Cached({ name: 'total', key: 'integer', policy: 'version' })
    class Totals extends Cache<number, number> {
      override load(numbers: readonly number[], context: LoadContext<number>) {
        return totalsOf(numbers, context);
      }
      override versions(numbers: readonly number[], context: QueryContext) {
        return totalsOf(numbers, context);
      }
    }
    const cache = (await appOf([Totals], { entities, sql })).app.get(Totals);

    const totalFor = (tenant: string) => request.run(tenant, () => cache.get(1));

    expect([await totalFor('acme'), await totalFor('zenith'), await cache.get(1)]).toEqual([
      101,
      201,
      undefined,
    ]);
  });

  it('reads the primary when TypeORM sends reads to a replica', async () => {
    const lagging = await createDatabase();
    cleanUpLater(() => lagging.drop());
    await lagging.query(`CREATE TABLE invoices AS SELECT 'acme' AS tenant, 1 AS number, 0 AS total`);
    const replication = { master: { url: database().url }, slaves: [{ url: lagging.url }] };
    const Checked = cacheOf<InvoiceKey, Invoice>({ name: 'checked', watch: Invoice, policy: 'version' });
    const { app, dataSource, commit } = await appOf([Invoices, Checked], {
      entities,
      sql,
      replication,
      url: undefined,
    });
    const both = () =>
      Promise.all([Invoices, Checked].map(async (type) => (await app.get(type).get(ACME_1))?.total));
    expect(await dataSource.manager.findOneBy(Invoice, ACME_1)).toMatchObject({ total: 0 });

    expect(await both()).toEqual([101, 101]);
    await commit('UPDATE invoices SET total = 5');
    expect(await both()).toEqual([5, 5]);
  });

  it.each([undefined, 'billing'])('goes through the DataSource of TypeOrmModule named %s', async (name) => {
    const owner = await tablesOf({ entities });
    await owner.query(`${sql}; ${preheatSql(owner, [Invoices]).up}`);
    const named = PreheatModule.forRootAsync({
      inject: [getDataSourceToken(name)],
      useFactory: (dataSource: DataSource) => ({ dataSource }),
    });
    const orm = TypeOrmModule.forRoot({
      name,
      type: 'postgres',
      url: database().url,
      autoLoadEntities: true,
    });
    const imports = [
      name ? named : PreheatModule.forRoot(patiently({})),
      orm,
      TypeOrmModule.forFeature(entities, name),
    ];

    const app = await boot({ imports, providers: [Invoices] });

    expect(await app.get(Invoices).get(ACME_1)).toMatchObject({ total: 101 });
  });
});

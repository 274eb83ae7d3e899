import { randomBytes } from 'node:crypto';
import pg, { type QueryResultRow } from 'pg';

const TEMPLATE = 'catalog_template';

export interface DatabaseOptions {
  /** Start with the catalog's migrations applied, and no rows. Otherwise the database is empty. */
  catalog?: boolean;
}

export class TestDatabase {
  private readonly pool: pg.Pool;

  constructor(readonly url: string) {
    this.pool = new pg.Pool({ connectionString: url, allowExitOnIdle: true });
    this.pool.on('error', ignoreLostConnection);
  }

  /** Runs SQL as another system would. Of several statements, the last one's rows are returned. */
  async query<Row extends QueryResultRow = QueryResultRow>(sql: string, values?: unknown[]): Promise<Row[]> {
    return [await this.pool.query<Row>(sql, values)].flat().at(-1)?.rows ?? [];
  }

  /** A session of the caller's own, to hold a transaction open in. The caller ends it. */
  connect(): Promise<pg.Client> {
    return connect(this.url);
  }

  async drop(): Promise<void> {
    await this.pool.end();
    const name = new URL(this.url).pathname.slice(1);
    await query(withDatabase(this.url, 'postgres'), `DROP DATABASE ${name} WITH (FORCE)`);
  }
}

/** A fresh database, by default on the server that Jest starts for the run. */
export async function createDatabase({
  catalog = false,
  serverUrl = process.env.SHARED_POSTGRES_URL,
}: DatabaseOptions & { serverUrl?: string } = {}): Promise<TestDatabase> {
  if (!serverUrl) throw new Error('Outside Jest, call createDatabase() on a server from startPostgres().');
  if (catalog) await ensureTemplate(serverUrl);

  const name = `test_${randomBytes(6).toString('hex')}`;
  await query(serverUrl, `CREATE DATABASE ${name} TEMPLATE ${catalog ? TEMPLATE : 'template0'}`);
  return new TestDatabase(withDatabase(serverUrl, name));
}

/** One statement on a connection of its own. */
export async function query(url: string, sql: string): Promise<QueryResultRow[]> {
  const client = await connect(url);
  try {
    return (await client.query<QueryResultRow>(sql)).rows;
  } finally {
    await client.end();
  }
}

/** The first test file to ask migrates the template, while the others wait on the lock. */
async function ensureTemplate(serverUrl: string): Promise<void> {
  const client = await connect(serverUrl);
  try {
    await client.query('SELECT pg_advisory_lock(1)');
    if ((await client.query('SELECT FROM pg_database WHERE datname = $1', [TEMPLATE])).rowCount) return;

    await client.query('DROP DATABASE IF EXISTS unfinished');
    await client.query('CREATE DATABASE unfinished');
    await migrateCatalog(withDatabase(serverUrl, 'unfinished'));
    await client.query(`ALTER DATABASE unfinished RENAME TO ${TEMPLATE}`);
  } finally {
    await client.end();
  }
}

async function migrateCatalog(connectionString: string): Promise<void> {
  // Imported here, so that the library's tests do not load the service.
  const { createDataSource } = await import('../../apps/catalog/src/database/data-source.js');
  const { migrate } = await import('../../apps/catalog/src/database/migrate.js');
  const dataSource = await createDataSource({ connectionString }).initialize();
  await migrate(dataSource).finally(() => dataSource.destroy());
}

async function connect(connectionString: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString }).on('error', ignoreLostConnection);
  await client.connect();
  return client;
}

function withDatabase(url: string, name: string): string {
  return new URL(`/${name}`, url).href;
}

/** Tests kill servers on purpose. A query that was under way still rejects. */
function ignoreLostConnection(): void {}

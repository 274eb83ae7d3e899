import { type INestApplicationContext, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CachedMethod, PreheatModule, type PreheatOptions, preheatSql } from 'nestjs-preheat';
import pg from 'pg';
import type { PostgresServer, TestDatabase } from '../../test/support/index.js';
import { cpuMicroseconds } from './cpu.js';

const TABLES_READ = 50;
const COLUMNS = '(id int PRIMARY KEY, code text UNIQUE, name text, price int, made timestamptz)';

@Injectable()
class Prices {
  constructor(private readonly pool: pg.Pool) {}

  @CachedMethod()
  async of(table: string): Promise<unknown> {
    return (await this.pool.query(`SELECT price FROM ${table} WHERE id = 1`)).rows;
  }
}

/** A database with many tables, or with one of many partitions, and an application that reads the first fifty. */
export class WideSchema {
  readonly pool: pg.Pool;
  private app: INestApplicationContext | undefined;
  private readonly feedCpu = new Map<number, number>();

  private constructor(
    readonly database: TestDatabase,
    readonly tables: readonly string[],
  ) {
    this.pool = new pg.Pool({ connectionString: database.url });
  }

  static async create(server: PostgresServer, tables: number, partitions = 0): Promise<WideSchema> {
    const database = await server.createDatabase();
    const names = Array.from({ length: tables }, (_, at) => `t${at}`);
    const columns = partitions > 0 ? '(id int PRIMARY KEY, price int) PARTITION BY LIST (id)' : COLUMNS;
    for (const name of names) await database.query(`CREATE TABLE ${name} ${columns}`);
    for (let id = 0; id < partitions; id++)
      await database.query(`CREATE TABLE p${id} PARTITION OF t0 FOR VALUES IN (${id})`);
    await database.query('INSERT INTO t0 (id, price) VALUES (1, 1), (2, 1)');
    return new WideSchema(database, names);
  }

  /** Gives the seconds that it took. */
  async install(): Promise<number> {
    const start = performance.now();
    await this.database.query(preheatSql(this.tables).up);
    return (performance.now() - start) / 1_000;
  }

  /** Gives a function that reads the next of the fifty tables through a cached method. */
  async start(options: PreheatOptions = {}): Promise<() => Promise<unknown>> {
    @Module({
      imports: [PreheatModule.forRoot({ pool: this.pool, ...options })],
      providers: [Prices, { provide: pg.Pool, useValue: this.pool }],
    })
    class WideModule {}
    this.app = await NestFactory.createApplicationContext(WideModule, { logger: ['error'] });
    const prices = this.app.get(Prices);
    const read = this.tables.slice(0, TABLES_READ);
    let turn = 0;
    return () => prices.of(read[turn++ % read.length] ?? '');
  }

  /** Of all the feed's connections that were open at any call. */
  async feedMicroseconds(): Promise<number> {
    const backends = await this.database.query<{ pid: number }>(
      `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'preheat feed'`,
    );
    for (const { pid } of backends) this.feedCpu.set(pid, cpuMicroseconds(pid));
    return [...this.feedCpu.values()].reduce((sum, time) => sum + time, 0);
  }

  /** How many statements of this shape Postgres has run here. */
  async count(pattern: string): Promise<number> {
    const [row] = await this.database.query<{ calls: string }>(
      `CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT sum(calls) AS calls FROM pg_stat_statements
       WHERE starts_with(query, '${pattern}') AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())`,
    );
    return Number(row?.calls);
  }

  async close(): Promise<void> {
    await this.app?.close();
    await this.pool.end();
    await this.database.drop();
  }
}

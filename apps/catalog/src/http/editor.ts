import { Injectable } from '@nestjs/common';
import { Freshness, ReadyBody } from 'nestjs-preheat';
import type { DatabaseError } from 'pg';
import { type EntityManager, QueryFailedError } from 'typeorm';
import { AdminDatabase } from '../database/admin-database.js';
import { ConflictError, NoSuchRecordError, OutdatedError } from './faults.js';

/** A record as Postgres holds it now. */
export interface Current {
  id: string;
  json: string;
  /** Gives the ETag. It is the public answer, unless the record has state that only an admin sees. */
  version: ReadyBody;
  /** The public answer, if `version` is not. If-Match takes its ETag too. */
  publicVersion?: ReadyBody;
}

/** Admin writes of one kind of record: atomic, guarded by version, and served everywhere once they return. */
@Injectable()
export abstract class Editor<Draft, Change> {
  protected abstract readonly noun: string;
  protected abstract readonly entity: new () => { id: string };
  /** Selects `json` for the ids in `$1`. */
  protected abstract readonly sql: string;

  constructor(
    private readonly database: AdminDatabase,
    private readonly freshness: Freshness,
  ) {}

  /** Returns the new id. */
  protected abstract insert(manager: EntityManager, draft: Draft): Promise<string>;
  protected abstract update(manager: EntityManager, id: string, change: Change): Promise<void>;
  /** What the violation of a constraint means to the caller. */
  protected abstract explain(constraint: string): Error | undefined;

  show(id: string): Promise<Current> {
    return this.database.read((manager) => this.current(manager, id));
  }

  create(draft: Draft): Promise<Current> {
    return this.write(async (manager) => this.current(manager, await this.insert(manager, draft)));
  }

  change(id: string, change: Change, ifMatch?: string): Promise<Current> {
    return this.edit(id, ifMatch, (manager) => this.update(manager, id, change));
  }

  remove(id: string, ifMatch?: string): Promise<void> {
    return this.write(async (manager) => {
      await this.claim(manager, id, ifMatch);
      await manager.delete(this.entity, { id });
    });
  }

  /** Runs `work` while it holds the record. */
  protected edit(
    id: string,
    ifMatch: string | undefined,
    work: (manager: EntityManager) => Promise<void>,
  ): Promise<Current> {
    return this.write(async (manager) => {
      await this.claim(manager, id, ifMatch);
      await work(manager);
      return this.current(manager, id);
    });
  }

  protected async current(manager: EntityManager, id: string): Promise<Current> {
    const { json } = await this.row<{ json: string }>(manager, id);
    return { id, json, version: new ReadyBody(json) };
  }

  /** What `sql` selects for a record, which must exist. */
  protected async row<Row>(manager: EntityManager, id: string): Promise<Row> {
    const [row] = await manager.query<Row[]>(this.sql, [[id]]);
    if (!row) throw this.absent(id);
    return row;
  }

  /** Locks the rows of other tables that the record's version covers. */
  protected async lockParts(_manager: EntityManager, _id: string): Promise<void> {}

  private absent(id: string): Error {
    return new NoSuchRecordError(`No ${this.noun} has the id ${id}.`);
  }

  /** Locks first and compares second, so that of two writers with one ETag the later sees the earlier. */
  private async claim(manager: EntityManager, id: string, ifMatch?: string): Promise<void> {
    const lock = { mode: 'for_no_key_update' } as const;
    if (!(await manager.findOne(this.entity, { select: { id: true }, where: { id }, lock }))) {
      throw this.absent(id);
    }
    if (ifMatch === undefined) return;
    await this.lockParts(manager, id);
    const { version, publicVersion } = await this.current(manager, id);
    if (![version, publicVersion].some((body) => body?.matches(ifMatch, 'strong'))) {
      throw new OutdatedError(`The ${this.noun} has changed since that ETag. Read it again, then retry.`);
    }
  }

  private async write<T>(work: (manager: EntityManager) => Promise<T>): Promise<T> {
    const result = await this.database.write(work).catch((error: unknown) => {
      throw (error instanceof QueryFailedError && this.refusal(error.driverError as DatabaseError)) || error;
    });
    await this.freshness.settle();
    return result;
  }

  private refusal({ constraint }: DatabaseError): Error | undefined {
    if (constraint?.endsWith('_pkey')) return new ConflictError(`A ${this.noun} with this id exists.`);
    return constraint === undefined ? undefined : this.explain(constraint);
  }
}

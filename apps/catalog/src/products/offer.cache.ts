import { Cache, Cached, type Json, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import type { Offer } from './product.schemas.js';
import { OFFER_SQL, OFFER_VERSION_SQL } from './product.sql.js';

/** Price and stock for a checkout: every read asks Postgres for the version, so none is ever stale. */
@Cached({ name: 'offer', key: 'id', policy: 'version', shape: OFFER_SQL, ttl: '10m' })
export class OfferCache extends Cache<string, Offer> {
  override async load(ids: readonly string[], { manager }: LoadContext<string>): Promise<Map<string, Json>> {
    return jsonById(await manager.query<JsonRow[]>(OFFER_SQL, [ids]));
  }

  override async versions(ids: readonly string[], { manager }: QueryContext): Promise<Map<string, string>> {
    const rows = await manager.query<{ id: string; version: string }[]>(OFFER_VERSION_SQL, [ids]);
    return new Map(rows.map(({ id, version }) => [id, version]));
  }
}

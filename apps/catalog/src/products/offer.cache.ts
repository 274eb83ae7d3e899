import { Cache, Cached, type Json, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import type { Offer } from './product.schemas.js';
import { LOAD_OFFERS, OFFER_VERSIONS } from './product.sql.js';

interface VersionRow {
  id: string;
  version: string;
}

/** Price and stock for a checkout: every read asks Postgres for the version, so none is ever stale. */
@Cached({ name: 'offer', key: 'id', policy: 'version', shape: LOAD_OFFERS.name, ttl: '10m' })
export class OfferCache extends Cache<string, Offer> {
  override async load(
    ids: readonly string[],
    { query, setVersion }: LoadContext<string>,
  ): Promise<Map<string, Json>> {
    const rows = await query<JsonRow & VersionRow>(LOAD_OFFERS.call, [ids]);
    for (const { id, version } of rows) setVersion(id, version);
    return jsonById(rows);
  }

  override async versions(ids: readonly string[], { query }: QueryContext): Promise<Map<string, string>> {
    const rows = await query<VersionRow>(OFFER_VERSIONS.call, [ids]);
    return new Map(rows.map(({ id, version }) => [id, version]));
  }
}

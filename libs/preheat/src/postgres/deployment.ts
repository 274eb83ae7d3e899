import { Injectable } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { Database } from './database.js';
import { Postgres } from './postgres.js';

const BOOT_TIMEOUT = 10_000;

/** Row-level security may also go by the login, or by settings such as `app.tenant` that a policy or its function reads. */
const VIEW_OF_THE_DATABASE = String.raw`
  WITH rules AS (
    SELECT concat(qual, ' ', with_check) AS source FROM pg_policies
    UNION ALL SELECT prosrc FROM pg_proc WHERE prosrc ~* 'current_setting|session_user' AND pronamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema', 'preheat')
    UNION ALL SELECT pg_get_viewdef(ev_class) FROM pg_rewrite WHERE ev_class >= 16384 AND ev_type = '1'
  ), settings AS (
    SELECT DISTINCT name[1], current_setting(name[1], true) AS value
    FROM rules, regexp_matches(source, $$current_setting\s*\(\s*'(\w+\.[\w.]+)'$$, 'gi') name
  )
  SELECT current_database() AS database, json_build_array(
    current_user,
    CASE WHEN EXISTS (SELECT FROM rules WHERE source ~* 'session_user') THEN session_user ELSE current_user END,
    current_schemas(false),
    (SELECT json_object_agg(name, value ORDER BY name) FROM settings WHERE value <> '')
  )::text AS view`;

/** Which of the deployments that may share a database and a Redis this process belongs to. */
@Injectable()
export class Deployment {
  /** The same SQL gives other rows to another role or search path, so only instances with one scope share anything. */
  scope = '';

  constructor(
    private readonly postgres: Postgres,
    private readonly database: Database,
  ) {}

  async identify(): Promise<void> {
    const [row] = await this.postgres.query<{ database: string; view: string }>(
      VIEW_OF_THE_DATABASE,
      [],
      BOOT_TIMEOUT,
    );
    if (!row) return;
    // With these, TypeORM turns the same code into SQL for other tables.
    const { schema = '', entityPrefix = '' }: { schema?: string; entityPrefix?: string } =
      this.database.dataSource?.options ?? {};
    const hash = createHash('sha256').update(JSON.stringify([row.view, schema, entityPrefix]));
    this.scope = `${encodeURIComponent(row.database)}:${hash.digest('base64url').slice(0, 11)}`;
  }
}

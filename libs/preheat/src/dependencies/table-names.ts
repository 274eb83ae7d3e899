import type { Dependency } from '../freshness/dependency.js';
import { codeOf } from '../postgres/outline.js';
import { isSymbol, LONGEST_SQL, wordOf } from '../postgres/tokens.js';
import { quote } from './syntax.js';

/**
 * Prisma, Drizzle and Kysely can be given a schema that only their SQL shows. So an entry that no row outdates still
 * names the tables that it read, and a deployment that reads another schema's does not take it from Redis.
 */
export function tablesNamedIn(sql: string): Dependency[] {
  const code = codeOf(sql.slice(0, LONGEST_SQL));
  const topics = new Set<string>();
  let isAtTable = false;
  code.forEach((token, at) => {
    if (isAtTable && token.kind === 'name') {
      const next = isSymbol(code[at + 1], '.') ? code[at + 2] : undefined;
      topics.add(
        [token, next ?? []]
          .flat()
          .map(({ value }) => quote(value))
          .join('.'),
      );
    }
    isAtTable = wordOf(token) === 'from' || wordOf(token) === 'join' || (isAtTable && isSymbol(token, '('));
  });
  return [...topics].map((topic) => ({ topic, values: [] }));
}

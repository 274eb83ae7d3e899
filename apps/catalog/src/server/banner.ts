import type { DataSource } from 'typeorm';
import type { Config } from '../config.js';
import { DATA_FOLDER } from '../database/embedded/data-folder.js';

/** What to try, for a person who has just started the service. `generatedToken` is one they cannot know yet. */
export async function banner(
  config: Config,
  dataSource: DataSource,
  url: string,
  generatedToken?: string,
): Promise<string> {
  const [product] = await dataSource.query<{ id: string }[]>(
    'SELECT id FROM products WHERE published ORDER BY popularity DESC NULLS LAST, id LIMIT 1',
  );
  const rows = [
    ['Browse', `${url}/`],
    product ? ['Read', `curl -i ${url}/products/${product.id}`] : undefined,
    ['API', `${url}/docs`],
    ['Dashboard', config.ADMIN_TOKEN ? `${url}/admin` : 'off; set ADMIN_TOKEN to turn the admin routes on'],
    generatedToken ? ['Admin token', generatedToken] : undefined,
    ['Your products', 'npx preheat import FILE'],
    [
      'Database',
      config.DATABASE_URL ? 'Postgres' : `embedded, in ${DATA_FOLDER}/; set DATABASE_URL to use a server`,
    ],
    [
      'Cache',
      config.REDIS_URL ? 'memory and Redis' : 'memory only; set REDIS_URL to share it between instances',
    ],
  ];
  const lines = rows
    .filter((row) => row !== undefined)
    .map(([label = '', text]) => `  ${label.padEnd(15)}${text}`);
  return ['', `  Preheat is warm and ready at ${url}`, '', ...lines, ''].join('\n');
}

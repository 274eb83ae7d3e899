import { ImportError, quote } from '../import-error.js';
import type { Session } from './session.js';

const DEFAULT_NAME = 'My shop';

const SHOPS_BY_NAME = '(SELECT lower(name) AS name, min(id) AS id FROM shops GROUP BY 1)';

/** Gives each staged product a shop: the one asked for, else the one its row names, else the default. */
export async function assignShops(session: Session, asked: string | undefined): Promise<void> {
  if (asked !== undefined) {
    await session.run('UPDATE staged_products SET shop_id = $1', [await findOrCreateShop(session, asked)]);
  } else {
    if (await session.has('staged_products WHERE shop IS NULL')) {
      await session.run('UPDATE staged_products SET shop_id = $1 WHERE shop IS NULL', [
        await defaultShop(session),
      ]);
    }
    await session.run(`
      INSERT INTO shops (id, name)
      SELECT ${await session.newId('shops')}, min(shop) FROM staged_products p
      WHERE shop IS NOT NULL AND problem IS NULL AND NOT EXISTS (SELECT FROM shops WHERE lower(name) = lower(p.shop))
      GROUP BY lower(shop) ORDER BY min(line);

      UPDATE staged_products p SET shop_id = s.id FROM ${SHOPS_BY_NAME} s WHERE s.name = lower(p.shop)`);
  }
  // A sample shop that is asked for by name becomes the user's, without the standing that was made up for it.
  await session.run(`
    UPDATE shops SET is_sample = false, level = NULL, good_comment_rate = NULL
    WHERE is_sample AND id IN (SELECT shop_id FROM staged_products)`);
}

/** An update creates no shop. A row that names none is looked up in all of them. */
export async function limitToShops(session: Session, asked: string | undefined): Promise<void> {
  if (asked !== undefined) {
    const id = await findShop(session, asked);
    if (!id) throw new ImportError(`There is no shop ${quote(asked)}.`);
    await session.run('UPDATE staged_products SET shop_id = $1', [id]);
    return;
  }
  await session.run(`
    UPDATE staged_products p SET shop_id = s.id FROM ${SHOPS_BY_NAME} s WHERE s.name = lower(p.shop);

    UPDATE staged_products SET problem = format('There is no shop "%s".', shop), shop_id = 0
    WHERE shop IS NOT NULL AND shop_id IS NULL`);
}

/** The shops that a staged table's rows belong to. */
export const shopsIn = (session: Session, table: string): Promise<{ id: string; name: string }[]> =>
  session.rows(`SELECT id, name FROM shops WHERE id IN (SELECT shop_id FROM ${table}) ORDER BY id`);

async function findShop(session: Session, nameOrId: string): Promise<string | undefined> {
  const [found] = await session.rows<{ id: string }>(
    'SELECT id FROM shops WHERE id::text = $1 OR lower(name) = lower($1) ORDER BY id::text = $1 DESC, id LIMIT 1',
    [nameOrId],
  );
  return found?.id;
}

async function findOrCreateShop(session: Session, nameOrId: string): Promise<string | undefined> {
  const found = await findShop(session, nameOrId);
  if (found) return found;
  if (/^\d+$/.test(nameOrId)) {
    throw new ImportError(`There is no shop with the id ${nameOrId}. Give --shop a name to create one.`);
  }
  const sql = `INSERT INTO shops (id, name) VALUES (${await session.newId('shops')}, $1) RETURNING id`;
  const [created] = await session.rows<{ id: string }>(sql, [nameOrId]);
  return created?.id;
}

/** It is marked, so that it stays the default when it is renamed or others join it. */
async function defaultShop(session: Session): Promise<string | undefined> {
  const [first, second] = await session.rows<{ id: string; is_default: boolean }>(
    'SELECT id, is_default FROM shops WHERE NOT is_sample ORDER BY is_default DESC, id LIMIT 2',
  );
  if (first?.is_default) return first.id;
  const id = first && !second ? first.id : await findOrCreateShop(session, DEFAULT_NAME);
  await session.run('UPDATE shops SET is_default = true WHERE id = $1', [id]);
  return id;
}

import { ImportError } from '../import-error.js';
import type { Session } from './session.js';

const DEFAULT_NAME = 'My shop';

/** Gives each staged product a shop: the one asked for, else the one its row names, else the default. */
export async function assignShops(session: Session, asked: string | undefined): Promise<void> {
  if (asked !== undefined) {
    await session.run('UPDATE staged_products SET shop_id = $1', [await askedShop(session, asked)]);
    return;
  }
  if ((await session.count('staged_products WHERE shop IS NULL')) > 0) {
    await session.run('UPDATE staged_products SET shop_id = $1 WHERE shop IS NULL', [
      await defaultShop(session),
    ]);
  }
  await session.run(`
    INSERT INTO shops (id, name)
    SELECT ${await session.newId('shops')}, min(shop) FROM staged_products p
    WHERE shop IS NOT NULL AND problem IS NULL AND NOT EXISTS (SELECT FROM shops WHERE lower(name) = lower(p.shop))
    GROUP BY lower(shop) ORDER BY min(line);

    UPDATE staged_products p SET shop_id = s.id
    FROM (SELECT lower(name) AS name, min(id) AS id FROM shops GROUP BY 1) s WHERE s.name = lower(p.shop)`);
}

async function askedShop(session: Session, asked: string): Promise<string | undefined> {
  const [found] = await session.rows<{ id: string }>(
    'SELECT id FROM shops WHERE id::text = $1 OR lower(name) = lower($1) ORDER BY id::text = $1 DESC, id LIMIT 1',
    [asked],
  );
  if (!found && /^\d+$/.test(asked)) {
    throw new ImportError(`There is no shop with the id ${asked}. Give --shop a name to create one.`);
  }
  return found?.id ?? createShop(session, asked);
}

/** It is marked, so that it stays the default when it is renamed or others join it. */
async function defaultShop(session: Session): Promise<string | undefined> {
  const [first, second] = await session.rows<{ id: string; is_default: boolean }>(
    'SELECT id, is_default FROM shops ORDER BY is_default DESC, id LIMIT 2',
  );
  if (first?.is_default) return first.id;
  const id = first && !second ? first.id : await askedShop(session, DEFAULT_NAME);
  await session.run('UPDATE shops SET is_default = true WHERE id = $1', [id]);
  return id;
}

async function createShop(session: Session, name: string): Promise<string | undefined> {
  const sql = `INSERT INTO shops (id, name) VALUES (${await session.newId('shops')}, $1) RETURNING id`;
  const [created] = await session.rows<{ id: string }>(sql, [name]);
  return created?.id;
}

export async function namesOfShops(session: Session): Promise<string[]> {
  const shops = await session.rows<{ name: string }>(
    'SELECT name FROM shops WHERE id IN (SELECT shop_id FROM staged_products) ORDER BY id',
  );
  return shops.map(({ name }) => name);
}

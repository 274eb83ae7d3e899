import type { Parts } from '../formats/entries.js';
import { ImportError } from '../import-error.js';
import type { ImportOptions } from '../import-options.js';
import type { Outcome, Skip } from '../import-report.js';
import {
  attachVariants,
  keepVariantsInDoubt,
  priceProducts,
  resolveRefs,
  skipProductsWithVariants,
  skipRepeatedProducts,
} from './assemble.js';
import { resolveCategories } from './categories.js';
import { matchProducts, matchVariants } from './match.js';
import { removeSample } from './sample.js';
import type { Session } from './session.js';
import { assignShops, namesOfShops } from './shops.js';
import { listSkips } from './skips.js';
import { insertNew, unpublishMissing, updateStored } from './write.js';

/** From this many new products on, the planner should learn of them before the first reader comes. */
const WORTH_ANALYZING = 1_000;

/** Brings the catalog in line with the staged rows, a whole set at each step. */
export async function merge(session: Session, gives: Parts, options: ImportOptions): Promise<Outcome> {
  const replacedSample = await removeSample(session);
  await assignShops(session, options.shop);
  await skipRepeatedProducts(session);

  const shopHasProducts = await session.count(
    '(SELECT FROM products WHERE shop_id IN (SELECT shop_id FROM staged_products) LIMIT 1) one',
  );
  if (shopHasProducts) await matchProducts(session);
  await resolveRefs(session);
  await attachVariants(session);
  if (shopHasProducts && gives.variants) {
    await matchVariants(session);
    await keepVariantsInDoubt(session);
  } else if (shopHasProducts) {
    await skipProductsWithVariants(session);
  }
  await priceProducts(session);

  const { skipped, skips } = await listSkips(session);
  const imported = await session.count('staged_products WHERE problem IS NULL');
  if (imported === 0) throw nothingToImport(skips);

  await resolveCategories(session);
  await session.run('CREATE TEMP TABLE changed_products (id bigint) ON COMMIT DROP');
  if (shopHasProducts) await updateStored(session, gives, options.unpublishMissing ?? false);
  const unpublished = options.unpublishMissing ? await unpublishMissing(session) : 0;
  const added = await insertNew(session);
  const changed = await session.count('(SELECT DISTINCT id FROM changed_products) changed');
  if (added >= WORTH_ANALYZING && !options.dryRun) {
    await session.run(
      'ANALYZE products (id, shop_id, category_id, published), product_variants (product_id)',
    );
  }

  const unchanged = imported - added - changed;
  const shops = await namesOfShops(session);
  return { added, changed, unchanged, unpublished, skipped, skips, shops, replacedSample };
}

function nothingToImport(skips: Skip[]): ImportError {
  if (skips.length === 0) return new ImportError('The file has a header, but no products.');
  const reasons = skips.slice(0, 10).map(({ line, reason }) => `Line ${line}: ${reason}`);
  return new ImportError(['No row of the file can be imported.', ...reasons].join('\n'));
}

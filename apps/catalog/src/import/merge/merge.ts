import type { ImportOptions } from '../import-options.js';
import type { Outcome } from '../import-report.js';
import { OpenQuestions, type Question } from '../questions.js';
import type { Parts } from '../rows/entries.js';
import { assemble } from './assemble.js';
import { resolveCategories } from './categories.js';
import { countChanged } from './changes.js';
import { matchProducts, matchVariants } from './match.js';
import { keepVariantsInDoubt, priceProducts, skipProductsWithVariants } from './prices.js';
import { removeSample } from './sample.js';
import type { Session } from './session.js';
import { assignShops, shopsIn } from './shops.js';
import { accountForRows, nothingToImport, settle } from './skips.js';
import { identifySources } from './sources.js';
import { countTargets, findVariantsBySku, updateTargets } from './targets.js';
import { unpublishFormerProducts, unpublishMissing, withdraw } from './unpublish.js';
import {
  assumeCurrencies,
  insertProducts,
  insertVariants,
  prepareWrites,
  updateProducts,
  updateVariants,
} from './write.js';

/** Brings the catalog in line with a file of whole products. Each step is SQL over all of the file's rows. */
export async function mergeProducts(
  session: Session,
  gives: Parts,
  options: ImportOptions,
  asked: Question[],
): Promise<Outcome> {
  const replacedSample = await removeSample(session);
  await assignShops(session, options.shop);
  const shops = await shopsIn(session, 'staged_products');
  const shopIds = shops.map(({ id }) => id);
  const notes = await assemble(session);

  const sources = await identifySources(session, options.source);
  const questions = [...asked, ...sources.questions];
  if (questions.length > 0) throw new OpenQuestions(questions);
  const hasStored = await session.has(`products WHERE shop_id = ANY('{${shopIds.join()}}')`);
  let updatedBySku = 0;
  if (hasStored) {
    await matchProducts(session, sources.same);
    if (gives.variants) {
      await matchVariants(session);
      await keepVariantsInDoubt(session);
    } else {
      await skipProductsWithVariants(session);
      updatedBySku = await updateStoredVariants(session, gives);
    }
  }
  await priceProducts(session);

  const withdrawn = await withdraw(session);
  const account = await accountForRows(session);
  const imported =
    updatedBySku + withdrawn.rows + (await session.count('staged_products WHERE problem IS NULL'));
  if (imported === 0) throw nothingToImport(account.skips);

  await resolveCategories(session);
  await prepareWrites(session);
  let { unpublished } = withdrawn;
  if (hasStored) {
    await updateProducts(session, gives, sources.own, options.unpublishMissing ?? false);
    if (gives.variants) await updateVariants(session, gives);
    unpublished += await unpublishFormerProducts(session);
    if (options.unpublishMissing) unpublished += await unpublishMissing(session, shopIds);
  }
  const currencies = await assumeCurrencies(session);
  const added = await insertProducts(session, sources.own);
  await insertVariants(session);

  const changed = await countChanged(session);
  return {
    added,
    changed,
    unchanged: imported - added - changed - withdrawn.unpublished,
    unpublished,
    drafts: await session.count('staged_products WHERE problem IS NULL AND NOT published'),
    ...account,
    shops: shops.map(({ name }) => name),
    replacedSample,
    notes: [...notes, ...currencies.map(assumedCurrency), ...sources.notes],
  };
}

/** Applies the rows whose SKU is a stored variant's, and unstages them. Returns how many products they touch. */
async function updateStoredVariants(session: Session, gives: Parts): Promise<number> {
  await findVariantsBySku(session);
  await updateTargets(session, gives);
  const products = await countTargets(session);
  await settle(session, 'problem IS NULL AND line IN (SELECT line FROM staged_targets)');
  return products;
}

const assumedCurrency = (code: string) =>
  `Prices that name no currency were taken as ${code}. If that is wrong, import the file again with --currency.`;

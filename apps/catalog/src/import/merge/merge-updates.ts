import { ImportError } from '../import-error.js';
import type { ImportOptions } from '../import-options.js';
import type { Outcome } from '../import-report.js';
import { OpenQuestions, type Question } from '../questions.js';
import type { Parts } from '../rows/entries.js';
import { countChanged } from './changes.js';
import type { Session } from './session.js';
import { limitToShops, shopsIn } from './shops.js';
import { accountForRows, nothingToImport } from './skips.js';
import { countTargets, findUpdated, keepRunningSales, noteDearSales, updateTargets } from './targets.js';

/** Up to this many rows, looking each one up is cheaper than reading a large catalog. */
const FEW_ROWS = 5_000;

/** Applies a file such as `SKU,Stock`. It adds nothing and removes nothing. */
export async function mergeUpdates(
  session: Session,
  gives: Parts,
  options: ImportOptions,
  asked: Question[],
): Promise<Outcome> {
  if (asked.length > 0) throw new OpenQuestions(asked);
  if (options.unpublishMissing) {
    throw new ImportError('--unpublish-missing needs a file of whole products, with a name and a price.');
  }
  if ((await session.count('staged_products')) <= FEW_ROWS)
    await session.run('SET LOCAL enable_nestloop = on');
  await limitToShops(session, options.shop);
  await findUpdated(session);
  if (gives.sale) await keepRunningSales(session);

  const account = await accountForRows(session);
  const updated = await countTargets(session);
  if (updated === 0) {
    const advice =
      'It was read as an update, since it lacks a name or a price. To add products, name those with --map.';
    throw nothingToImport(account.skips, advice);
  }
  await updateTargets(session, gives);

  const changed = await countChanged(session);
  const shops = await shopsIn(session, 'staged_targets');
  return {
    added: 0,
    changed,
    unchanged: updated - changed,
    unpublished: 0,
    drafts: 0,
    ...account,
    shops: shops.map(({ name }) => name),
    replacedSample: false,
    notes: gives.sale ? await noteDearSales(session) : [],
  };
}

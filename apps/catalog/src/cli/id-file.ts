import { SALE_LIMITS } from 'nestjs-preheat';
import { canonicalId, ID_RULE } from '../http/ids.js';
import { openTable } from '../import/files/open-table.js';
import { type Cell, isBlank, type Row } from '../import/files/table.js';
import { quote } from '../import/import-error.js';
import { LIMITS } from '../import/limits.js';
import { toKey } from '../import/values/words.js';

/** In order of preference: if a table has both "product id" and "id", the latter is not the product's. */
const ID_HEADERS = ['product id', 'product ids', 'id', 'ids'];
const HOW_TO_NAME = 'Put the header "id" above the ids, or name their column with --column.';

/** A `# comment`, or a row of totals. */
const ASIDE = /^\s*(#\s+\S|((grand )?totals?|sum):?\s*$)/i;
const GROUPED = /^\d{1,3}([,.' ’])\d{3}(\1\d{3})*$/;
/** `1.000` could be one or a thousand. */
const UNCLEAR = /^\d{1,3}[.,]000$/;
/** A spreadsheet rounds a number to this many digits. */
const EXACT_BELOW = 1e15;

/** The ids in a table's id column or, where there is no header, in a list: one id a line, or all on one line. */
export async function readIdFile(path: string, column?: string): Promise<string[]> {
  const headers = (column === undefined ? ID_HEADERS : [column]).map(toKey);
  const columnIn = (cells: readonly Cell[]) => {
    const names = cells.map((cell) => toKey(String(cell)));
    return headers.map((header) => names.indexOf(header)).find((index) => index !== -1);
  };
  const table = await openTable(path, (cells) => columnIn(cells) !== undefined);
  async function* rows(): AsyncGenerator<Row> {
    for await (const batch of table.rows()) yield* batch.filter(hasContent);
  }

  const top: Row[] = [];
  for await (const row of rows()) if (top.push(row) > LIMITS.rowsAboveHeader) break;
  const header = top.find(({ cells }) => columnIn(cells) !== undefined);
  if (!header && column !== undefined) throw new Error(`The file has no column ${quote(column)}.`);
  const at = header && columnIn(header.cells);

  const ids = new Set<string>();
  for await (const row of rows()) {
    if (row.line <= (header?.line ?? 0)) continue;
    const cells = at === undefined ? listed(row, top.length === 1) : [row.cells[at] ?? ''];
    for (const cell of cells)
      if (!isBlank(cell)) ids.add(idIn(cell, row.line, header ? '' : ` ${HOW_TO_NAME}`));
    if (ids.size > SALE_LIMITS.keys)
      throw new Error(`The file has over ${SALE_LIMITS.keys.toLocaleString('en')} ids. Warm it in parts.`);
  }
  if (ids.size === 0) throw new Error('The file has no ids.');
  return [...ids];
}

const hasContent = ({ cells }: Row) => !cells.every(isBlank) && !ASIDE.test(String(cells[0]));

function listed({ line, cells }: Row, isOnlyRow: boolean): Cell[] {
  const filled = cells.filter((cell) => !isBlank(cell));
  if (isOnlyRow)
    return filled.flatMap((cell): Cell[] => (typeof cell === 'string' ? cell.split(/[\s,;]+/) : [cell]));
  if (filled.length === 1) return filled;
  throw new Error(`Line ${line} has several values, and no header says which is the id. ${HOW_TO_NAME}`);
}

/** Reads an id as spreadsheets write whole numbers: `1,234`, `1 234`, `1234.0`, `'1234`, `="1234"`. */
function idIn(cell: Cell, line: number, advice: string): string {
  const text = String(cell)
    .normalize('NFKC')
    .trim()
    .replace(/^'|^="|"$/g, '');
  const refusal = (fault: string) => new Error(`Line ${line} has ${quote(text)}, ${fault}`);
  if (/^[\d.,]+e\+?\d+$/i.test(text) || (typeof cell === 'number' && cell >= EXACT_BELOW))
    throw refusal('which a spreadsheet has rounded. Format the column as text, and enter the ids again.');
  if (UNCLEAR.test(text)) throw refusal('which can be read in two ways. Write the id in digits alone.');

  const id = canonicalId(GROUPED.test(text) ? text.replace(/\D/g, '') : text.replace(/[.,]0+$/, ''));
  if (id === undefined) throw refusal(`but an id ${ID_RULE}.${advice}`);
  return id;
}

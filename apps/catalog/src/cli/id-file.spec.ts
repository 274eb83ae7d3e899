import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { readIdFile } from './id-file.js';

const folder = mkdtempSync(join(tmpdir(), 'preheat-ids-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(content: string | Buffer, column?: string): Promise<string[]> {
  writeFileSync(join(folder, 'ids'), content);
  return readIdFile(join(folder, 'ids'), column);
}

describe('a file of ids', () => {
  it.each([
    ['one a line', '7\r\n\r\n 42 \r\n007\r\n1234'],
    ['with comments and trailing commas', '# kettles, pans\n7,\n42,\n1234,\n'],
    ['on one line', '7, 42;1234 7\n'],
    ['on one line under a comment', '# kettles\n7 42 1234\n'],
    [
      'under a title and a header',
      'Winter sale\n\nName;Product ID;ID\nA;7;1\n;;\nB;42;2\nC;1234;3\nTotal;1283;6\n',
    ],
    ['as a spreadsheet writes numbers', 'id\n7.0\n\'42\n"1,234"\n1 234\n1.234\n'],
    ['as JSON Lines', '{"productId":7}\n{"productId":"42"}\n{"productId":1234}\n'],
    ['in UTF-16', Buffer.from('\ufeffid\tname\r\n7\tA\r\n42\tB\r\n1234\tC\r\n', 'utf16le')],
  ])('is read %s', async (_, content) => {
    expect(await read(content)).toEqual(['7', '42', '1234']);
  });

  it('is read by the column that is named', async () => {
    expect(await read('id,Artikel-Nr\n1,7\n', 'artikel nr')).toEqual(['7']);
    await expect(read('id\n1\n', 'sku')).rejects.toThrow('no column "sku"');
  });

  it.each([
    ['sku\n1001\n', /Line 1 has "sku".*--column/],
    ['7,3\n42,5\n', /Line 1 has several values/],
    ['id\n7\n1.5\n', /Line 3 has "1.5", but an id must be/],
    ['id\n1.000\n', /Line 2 .* two ways/],
    ['id\n1.23457E+17\n', /Line 2 .* a spreadsheet has rounded/],
    ['id\n\n', /no ids/],
  ])('is refused where it would take a guess: %j', async (content, message) => {
    await expect(read(content)).rejects.toThrow(message);
  });
});

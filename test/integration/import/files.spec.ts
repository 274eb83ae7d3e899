import { gzipSync } from 'node:zlib';
import { describe, expect, it } from '@jest/globals';
import { strToU8, zipSync } from 'fflate';
import iconv from 'iconv-lite';
import { lines, useCatalog } from './catalog.js';

const { load, products, rowVersions } = useCatalog();

const offers = async () => (await products()).map(({ name, price }) => `${name} ${price}`);
const filler = (count: number) =>
  Array.from({ length: count }, (_, index) => `Item ${index},1,${'x'.repeat(1_000)}`);

function workbook(...sheets: (string | number)[][][]): Uint8Array {
  const cell = (value: string | number, at: string) =>
    typeof value === 'number'
      ? `<c r="${at}"><v>${value}</v></c>`
      : `<c r="${at}" t="inlineStr"><is><t>${value}</t></is></c>`;
  const row = (cells: (string | number)[], index: number) =>
    `<row r="${index + 1}">${cells.map((value, column) => cell(value, `${'ABC'[column]}${index + 1}`)).join('')}</row>`;
  const each = (part: (index: number) => string) => sheets.map((_, index) => part(index)).join('');
  const relations = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
  const parts = {
    'xl/workbook.xml': `<workbook xmlns:r="${relations}"><sheets>${each((n) => `<sheet name="S${n}" r:id="r${n}"/>`)}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${each((n) => `<Relationship Id="r${n}" Type="${relations}/worksheet" Target="worksheets/sheet${n}.xml"/>`)}</Relationships>`,
    ...Object.fromEntries(
      sheets.map((rows, n) => [
        `xl/worksheets/sheet${n}.xml`,
        `<worksheet><sheetData>${rows.map(row).join('')}</sheetData></worksheet>`,
      ]),
    ),
  };
  return zipSync(Object.fromEntries(Object.entries(parts).map(([path, xml]) => [path, strToU8(xml)])));
}

describe('a file as people save it', () => {
  const CLEAN = lines('name,price', '"Café crème, große Tasse",1234.5', 'Jug,9');

  it.each<[string, string | Uint8Array]>([
    ['a BOM and Windows line ends', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['old Mac line ends, and none at the end', CLEAN.trim().replaceAll('\n', '\r')],
    ['UTF-16', iconv.encode(CLEAN.replace(/,(?! )/g, '\t'), 'utf-16')],
    ['Windows-1252', iconv.encode(CLEAN, 'windows-1252')],
    [
      'semicolons and decimal commas',
      lines('sep=;', 'NAME;PRICE', 'Café crème, große Tasse;1.234,50', 'Jug;9,00', ';'),
    ],
    ['a title and empty rows', `Prices, spring\n\n${CLEAN.replace('Jug', '\n  \nJug')}`],
    ['spaces after the separators', lines('price, name', '1234.5, "Café crème, große Tasse"', '9, Jug')],
    [
      'JSON Lines',
      lines('{"name":"Café crème, große Tasse","price":1234.5}', '', '{"price":"9","name":"Jug\\u0000"}'),
    ],
    [
      'a workbook',
      workbook(
        [['Notes']],
        [
          ['Name', 'Price'],
          ['Café crème, große Tasse', 1234.5],
          ['Jug', '9'],
        ],
      ),
    ],
  ])('is read right with %s', async (_, file) => {
    expect(await load(file)).toMatchObject({ skipped: 0 });
    expect(await offers()).toEqual(['Café crème, große Tasse 1234.50', 'Jug 9.00']);
  });

  it('is read right in GBK, even when its first Chinese comes far down', async () => {
    await load(iconv.encode(lines('name,price,description', ...filler(300), '陶瓷茶壶,88元,'), 'gbk'));

    expect((await products()).at(-1)).toMatchObject({ name: '陶瓷茶壶', currency: 'CNY' });
  });

  it('is read in the encoding that --encoding names', async () => {
    await load(iconv.encode(lines('name,price', 'Κούπα,5'), 'windows-1253'), { encoding: 'windows-1253' });

    expect(await offers()).toEqual(['Κούπα 5.00']);
  });

  it('has 1.234 settled by a later price, by its type, or by --decimal, and never by a guess', async () => {
    await expect(load(lines('name;price', 'A;1.234'))).rejects.toThrow(/Line 2: "1.234".*--decimal/s);

    await load(lines('name;price', 'A;1.234', 'B;2,50'));
    await load(lines('name;price', 'C;1.234'), { decimal: 'point' });
    await load(lines('{"name":"D","price":1.234}'));

    expect(await offers()).toEqual(['A 1234.00', 'B 2.50', 'C 1.234', 'D 1.234']);
  });
});

it('names the sheets of a workbook that have products and are left out', async () => {
  const sheet = (name: string) => [
    ['Name', 'Price'],
    [name, '€5'],
  ];

  expect(await load(workbook([['Notes']], sheet('Mug'), sheet('Jug')))).toMatchObject({
    added: 1,
    notes: [expect.stringMatching(/^Sheets left out, .*: "[^"]*2"\.$/)],
  });
});

describe('a broken file', () => {
  const start = lines('name,price,description', 'Mug,7,', ...filler(300));

  it.each<[string, string | Uint8Array, RegExp, object?]>([
    ['an open quote', `${start}"Jug,5,\nCup,5,\n`, /Line 303 has a quote that is not closed/],
    ['a cut in its last row', `${start}Jug,1`, /cut off.*line 303/],
    ['an endless row', `${start}"${'x'.repeat(6 * 2 ** 20)}`, /Line 303 starts a row of over 5 MB/],
    [
      'bytes of another encoding',
      Buffer.from(`${start}Café,5,\n`, 'latin1'),
      /not all valid utf-8/,
      { encoding: 'utf-8' },
    ],
    ['a line that is no JSON', lines('{"name":"Mug","price":7}', '{"name":'), /Line 2 is not a JSON object/],
    ['a JSON array', '[{"name":"Mug","price":7}]', /one object a line/],
    ['XML that is no feed', '<products>\n  <product name="Mug"/>\n</products>', /This is XML/],
    ['nothing in it', '', /empty/],
    ['only a header', lines('name,price'), /no products/, { unpublishMissing: true }],
    ['no usable row', lines('name,price', 'Mug,free'), /Line 2: "free"/, { unpublishMissing: true }],
    ['no column that --map names', start, /--map names the column "Lager"/, { map: 'stock=Lager' }],
    ['too many columns', lines(`name,price${',x'.repeat(2_000)}`), /over 2000 columns/],
    ['compression', gzipSync(start), /Unpack it/],
    ['a damaged workbook', workbook([['Name', 'Price']]).slice(0, 200), /not a readable .xlsx/],
    ['a workbook too large to unpack', claimingToUnpackTo(2 ** 30), /unpacks to over 150 MB/],
  ])('with %s is refused, and changes nothing', async (...[, file, message, flags]) => {
    await load(lines('name,price', 'Mug,5'));
    const before = await rowVersions();

    await expect(load(file, flags)).rejects.toThrow(message);

    expect(await rowVersions()).toEqual(before);
  });
});

function claimingToUnpackTo(size: number): Buffer {
  const archive = Buffer.from(zipSync({ 'xl/workbook.xml': strToU8('<workbook/>') }, { level: 0 }));
  const sizeInDirectory = archive.indexOf('PK\x01\x02') + 24;
  archive.writeUInt32LE(size, sizeInDirectory);
  return archive;
}

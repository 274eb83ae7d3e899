import { Option } from 'commander';
import type { ImportOptions } from '../import/import-options.js';

/** The flags as they were typed, under the names of the options. */
export type ImportFlags = Partial<Record<keyof ImportOptions, string | string[] | boolean>>;

const collect = (value: string, earlier: string[] | undefined) => [...(earlier ?? []), value];

/** For `import FILE` and for `serve FILE`. */
export const importFlags = (): Option[] => [
  new Option('--shop <name or id>', 'the shop that gets the products; a new name creates it'),
  new Option('--currency <code>', 'the currency of prices that name none, such as EUR'),
  new Option('--map <field=column,...>', 'name the columns, such as "name=Artikel,price=Preis"').argParser(
    collect,
  ),
  new Option('--ignore <column>', 'leave a column out').argParser(collect),
  new Option('--decimal <point or comma>', 'the decimal mark, for numbers such as 1,234'),
  new Option('--dates <day-first or month-first>', 'the order in dates such as 01/02/2030'),
  new Option('--time-zone <name>', 'the zone of sale dates that name none, such as Europe/Berlin'),
  new Option('--source <same or other>', "whether the file's ids are those that earlier imports gave"),
  new Option('--encoding <name>', 'the encoding of the text, if the detected one is wrong'),
  new Option('--unpublish-missing', "unpublish the shop's products that the file does not have"),
];

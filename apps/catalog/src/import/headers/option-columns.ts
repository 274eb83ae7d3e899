import type { Header } from './header.js';

/** Shopify's `Option1 Name` and `Option1 Value`, or WooCommerce's `Attribute 1 name` and its kin. */
export interface OptionColumns {
  name: Header;
  value: Header;
  visible?: Header;
  /** With those that say nothing of use here, such as `Attribute 1 global`. */
  all: Header[];
}

/** These are known by their form, in any language: `--map` cannot name them, as their number varies. */
const OPTION = /^(?!meta)\D*(?:option|variation|att?ribut|属性|屬性|атрибут)\D*(\d+)\D*$/;
const NAME = /name|nom|naam|名|назван|имя/;
const VALUE = /val|wert|waarde|值|値|значен/;
const LIST = /description|choices/;
const VISIBLE = /visi|[sz]icht|可见|可見|表示|видим/;
const MONEY = /price|preis|prix|precio|preco/;

export function optionColumnsIn(headers: readonly Header[]): OptionColumns[] {
  const byNumber = new Map<string, Header[]>();
  for (const header of headers) {
    const number = MONEY.test(header.key) ? undefined : OPTION.exec(header.key)?.[1];
    if (number) byNumber.set(number, [...(byNumber.get(number) ?? []), header]);
  }
  return [...byNumber]
    .toSorted(([a], [b]) => Number(a) - Number(b))
    .flatMap(([, all]) => {
      const find = (part: RegExp) => all.find(({ key }) => part.test(key));
      const [name, value, visible] = [find(NAME), find(VALUE) ?? find(LIST), find(VISIBLE)];
      return name && value ? [{ name, value, visible, all }] : [];
    });
}

import { count } from './format.js';

export type Child = Node | string | false | undefined;
export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'accent' | 'quiet';

/** Strings become text nodes, so no key or name can ever be taken for markup. */
export function h(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: Child[]
): HTMLElement {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function find<Found extends HTMLElement = HTMLElement>(selector: string): Found {
  const element = document.querySelector<Found>(selector);
  if (!element) throw new Error(`The page has no ${selector}.`);
  return element;
}

export function show(selector: string, ...children: Child[]): void {
  const wanted = h('div', {}, ...children);
  for (const element of document.querySelectorAll(selector)) patch(element, wanted.cloneNode(true));
}

/** Changes only what differs, so that an update in the middle of a click or a selection spoils neither. */
function patch(shown: Node, wanted: Node): void {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
  children.forEach((child, index) => {
    const present = shown.childNodes[index];
    if (!present) shown.appendChild(child);
    else if (present.cloneNode().isEqualNode(child.cloneNode())) patch(present, child);
    else present.replaceWith(child);
  });
}

export const badge = (tone: Tone, text: string) => h('span', { class: `badge ${tone}` }, text);
export const alarming = (amount: number) => (amount > 0 ? badge('bad', count(amount)) : '0');
export const note = (text: string) => h('p', { class: 'note' }, text);
export const row = (...children: Child[]) => h('div', { class: 'row' }, ...children);

export const bar = (tone: Tone, value: number, max: number, label: string) =>
  h('progress', { class: tone, value, max: Math.max(max, 1), 'aria-label': label });

export const table = (headings: readonly string[], rows: readonly Child[][]) =>
  h(
    'table',
    {},
    h('tr', {}, ...headings.map((heading) => h('th', { scope: 'col' }, heading))),
    ...rows.map((cells) => h('tr', {}, ...cells.map((cell) => h('td', {}, cell)))),
  );

/** For buttons that come and go. Each says in its `data-` attributes what it is about. */
export function onButton(container: string, act: (data: DOMStringMap) => void): void {
  find(container).addEventListener('click', ({ target }) => {
    if (target instanceof HTMLButtonElement) act(target.dataset);
  });
}

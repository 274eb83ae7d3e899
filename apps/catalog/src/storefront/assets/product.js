// Runs in the browser, uncompiled. The page is complete without it; this adds the gallery and the choosing.
const element = (id) => document.getElementById(id);
const inputs = [...document.querySelectorAll('#choices input')];
const variants = [...document.querySelectorAll('[data-variant]')].map((row) =>
  JSON.parse(row.dataset.variant),
);

/** The values of each option. A selection is a Map that gives every option one of them. */
const choices = new Map(inputs.map(({ dataset }) => [dataset.option, []]));
for (const { dataset, value } of inputs) choices.get(dataset.option).push(value);

/** A variant that leaves an option out comes in every value of it. "Red, XL" wins over "Red, any size". */
const mostExactFirst = variants.toSorted((one, other) => other.options.length - one.options.length);
const variantFor = (selection) =>
  mostExactFirst.find(({ options }) => options.every(([name, value]) => selection.get(name) === value));

/** Every way to fill the options that `fixed` leaves open, beginning with the `preferred` values. */
function* completions(fixed, preferred) {
  const open = [...choices.keys()].find((name) => !fixed.has(name));
  if (open === undefined) return yield fixed;
  const isPreferred = (value) => Number(value === preferred.get(open));
  for (const value of choices.get(open).toSorted((one, other) => isPreferred(other) - isPreferred(one)))
    yield* completions(new Map([...fixed, [open, value]]), preferred);
}

/** A selection that leads to the first of the candidates that can be reached with the `required` values. */
function select(candidates, preferred, required = []) {
  for (const variant of candidates) {
    for (const selection of completions(new Map([...variant.options, ...required]), preferred))
      if (variantFor(selection) === variant) return selection;
  }
}

const availableFirst = variants.toSorted((one, other) => other.available - one.available);
let current = new Map();

function show(selection) {
  current = selection;
  for (const input of inputs) {
    const { option } = input.dataset;
    input.checked = selection.get(option) === input.value;
    const instead = variantFor(new Map([...selection, [option, input.value]]));
    input.parentElement.classList.toggle('unavailable', !instead?.available);
  }
  showOffer(variantFor(selection));
}

function showOffer(variant) {
  for (const field of ['price', 'was', 'stock']) element(field).textContent = variant[field];
  element('stock').dataset.available = variant.available;
  element('picture').src = variant.picture;
}

/** Where the combination does not exist, the other options give way to the one just chosen, as few as can be. */
function choose(option, value) {
  const wanted = new Map([...current, [option, value]]);
  const changes = ({ options }) => options.filter(([name, own]) => wanted.get(name) !== own).length;
  const nearestFirst = availableFirst
    .filter(({ options }) => options.every(([name, own]) => name !== option || own === value))
    .toSorted((one, other) => changes(one) - changes(other));
  show(variantFor(wanted) ? wanted : (select(nearestFirst, wanted, [[option, value]]) ?? current));

  const { id, options } = variantFor(current);
  const unnamed = [...current].filter(([name]) => !new Map(options).has(name));
  const choice = [['variant', id], ...unnamed.map(([name, own]) => [`with.${name}`, own])];
  history.replaceState(null, '', withChoice(location.href, choice));
  keepWhilePaging(choice);
}

/** The address with the parameters that name a choice, and the page of reviews that it had. */
function withChoice(address, choice) {
  const url = new URL(address);
  url.search = new URLSearchParams([...choice, ...[...url.searchParams].filter(([name]) => name === 'page')]);
  return url;
}

function keepWhilePaging(choice) {
  for (const link of document.querySelectorAll('.pager a')) link.href = withChoice(link.href, choice);
}

for (const input of inputs) input.addEventListener('change', () => choose(input.dataset.option, input.value));

for (const thumbnail of document.querySelectorAll('.thumbnails button')) {
  thumbnail.addEventListener('click', () => (element('picture').src = thumbnail.firstElementChild.src));
}

if (inputs.length > 0) {
  const address = new URLSearchParams(location.search);
  const linked = variants.filter(({ id }) => id === address.get('variant'));
  const preferred = new Map([...choices.keys()].map((name) => [name, address.get(`with.${name}`)]));
  show(select([...linked, ...availableFirst], preferred));
  // "Red, any size" cannot be picked if each size of red has a variant, but its link still shows its own price.
  if (linked[0]) showOffer(linked[0]);
  keepWhilePaging([...address].filter(([name]) => name !== 'page'));
}

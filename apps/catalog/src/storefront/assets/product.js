// Runs in the browser, uncompiled. The page is complete without it; this adds the gallery and the choosing.
const element = (id) => document.getElementById(id);
const inputs = [...document.querySelectorAll('#choices input')];
const variants = [...document.querySelectorAll('[data-variant]')].map((row) =>
  JSON.parse(row.dataset.variant),
);

/** A variant that does not name an option comes in every value of it. */
const suits = (variant, input) =>
  variant.options.every(([name, value]) => name !== input.dataset.option || value === input.value);

const variantsFor = (choices) =>
  variants.filter((variant) => choices.every((input) => suits(variant, input)));
const firstAvailable = (candidates) => candidates.find(({ available }) => available) ?? candidates[0];
const choicesWith = (input) => [
  input,
  ...inputs.filter(({ checked, name }) => checked && name !== input.name),
];

function show(variant) {
  for (const input of inputs) {
    if (variant.options.some(([name]) => name === input.dataset.option))
      input.checked = suits(variant, input);
  }
  for (const input of inputs) {
    const isAvailable = variantsFor(choicesWith(input)).some(({ available }) => available);
    input.parentElement.classList.toggle('unavailable', !isAvailable);
  }
  for (const field of ['price', 'was', 'stock']) element(field).textContent = variant[field];
  element('stock').dataset.available = variant.available;
  if (variant.picture) element('picture').src = variant.picture;
}

for (const input of inputs) {
  input.addEventListener('change', () => {
    // Where the combination does not exist, the other options give way to the one just chosen.
    const variant = firstAvailable(variantsFor(choicesWith(input))) ?? firstAvailable(variantsFor([input]));
    show(variant);
    history.replaceState(null, '', `?variant=${variant.id}`);
  });
}

for (const thumbnail of document.querySelectorAll('.thumbnails button')) {
  thumbnail.addEventListener('click', () => (element('picture').src = thumbnail.firstElementChild.src));
}

if (inputs.length > 0) {
  const linked = new URLSearchParams(location.search).get('variant');
  show(variants.find(({ id }) => id === linked) ?? firstAvailable(variants));
}

// Runs in the browser, uncompiled. The filters work without it; this applies them at once, with a tidy address.
const filters = document.querySelector('.filters');

/** On a closed menu, each arrow or letter changes the choice. Those are steps on the way, so they wait for Enter. */
let isStepping = false;

filters?.addEventListener('keydown', (event) => {
  const { target, key, altKey } = event;
  isStepping = target.name === 'sort' && !altKey && key !== 'Enter' && key !== ' ';
  if (target.name !== 'sort' || key !== 'Enter' || !filters.classList.contains('unapplied')) return;
  event.preventDefault();
  filters.requestSubmit();
});
for (const type of ['keyup', 'pointerdown']) addEventListener(type, () => (isStepping = false));

filters?.addEventListener('input', () => filters.classList.add('unapplied'));
filters?.addEventListener('reset', () => filters.classList.remove('unapplied'));
filters?.addEventListener('change', ({ target }) => {
  if (target.type !== 'text' && !isStepping) filters.requestSubmit();
});

filters?.addEventListener('formdata', ({ formData }) => {
  for (const [name, value] of Array.from(formData)) if (value === '') formData.delete(name);
});

const menu = document.getElementById('menu');
const showCurrentCategory = () => {
  menu.scrollTop = (menu.querySelector('[aria-current]')?.offsetTop ?? 0) - menu.clientHeight / 2;
};
menu.addEventListener('toggle', showCurrentCategory);
showCurrentCategory();

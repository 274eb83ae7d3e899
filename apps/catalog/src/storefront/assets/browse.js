// Runs in the browser, uncompiled. The filters work without it; this applies them at once, with a tidy address.
const filters = document.querySelector('.filters');

filters?.addEventListener('change', ({ target }) => {
  if (target.type !== 'text') filters.requestSubmit();
});

filters?.addEventListener('formdata', ({ formData }) => {
  for (const [name, value] of Array.from(formData)) if (value === '') formData.delete(name);
});

// Going back would otherwise show the choice that led away, above the list from before it.
addEventListener('pageshow', ({ persisted }) => persisted && filters?.reset());

const menu = document.getElementById('menu');
const showCurrentCategory = () => {
  menu.scrollTop = (menu.querySelector('[aria-current]')?.offsetTop ?? 0) - menu.clientHeight / 2;
};
menu.addEventListener('toggle', showCurrentCategory);
showCurrentCategory();

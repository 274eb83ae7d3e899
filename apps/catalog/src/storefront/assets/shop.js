// Runs in the browser, uncompiled, on every page.

// Going back would otherwise show the search or the filter that led away, above the page from before it.
addEventListener('pageshow', ({ persisted }) => {
  if (persisted) for (const form of document.querySelectorAll('.search, .filters')) form.reset();
});

const NEIGHBOURS = 2;

/** The links under a paged list: the first page, the last, and those around the current one. `null` is a gap. */
export function pagerView(page: number, pages: number, urlOf: (page: number) => string) {
  const middle = Math.min(page, pages);
  const around = Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, at) => middle - NEIGHBOURS + at);
  const shown = [...new Set([1, ...around, pages])].filter((number) => number >= 1 && number <= pages);
  const links = shown.flatMap((number, at) => {
    const link = { number, url: urlOf(number), isCurrent: number === page };
    return number - (shown[at - 1] ?? 0) > 1 ? [null, link] : [link];
  });
  return {
    links: pages > 1 || page > 1 ? links : [],
    previous: page > 1 && urlOf(Math.min(page - 1, pages)),
    next: page < pages && urlOf(page + 1),
  };
}

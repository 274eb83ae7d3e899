const NEIGHBOURS = 2;

/** The links under a paged list: the first page, the last, and those around the current one. A gap leads to its middle. */
export function pagerView(page: number, pages: number, urlOf: (page: number) => string) {
  const middle = Math.min(page, pages);
  const around = Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, at) => middle - NEIGHBOURS + at);
  const shown = [...new Set([1, ...around, pages])].filter((number) => number >= 1 && number <= pages);
  const linkTo = (number: number, isGap = false) => ({
    number,
    text: isGap ? '…' : number,
    url: urlOf(number),
    isCurrent: number === page,
  });
  const links = shown.flatMap((number, at) => {
    const before = shown[at - 1] ?? 0;
    const skipped = number - before - 1;
    const gap = linkTo(Math.round((before + number) / 2), skipped > 1);
    return skipped > 0 ? [gap, linkTo(number)] : [linkTo(number)];
  });
  return {
    links: pages > 1 || page > 1 ? links : [],
    previous: page > 1 && urlOf(Math.min(page - 1, pages)),
    next: page < pages && urlOf(page + 1),
  };
}

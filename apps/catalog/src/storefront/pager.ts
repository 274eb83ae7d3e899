/** The links under a paged list. A phone has room for fewer of them on one line, the more so if the numbers are long. */
export function pagerView(page: number, pages: number, urlOf: (page: number) => string) {
  const linksWith = (neighbours: number) =>
    numbersAround(Math.min(page, pages), pages, neighbours).map(({ number, isGap }) => ({
      number,
      text: isGap ? '…' : number,
      url: urlOf(number),
      isCurrent: number === page,
    }));
  return {
    links: pages > 1 || page > 1 ? linksWith(2) : [],
    fewerLinks: linksWith(pages < 1_000 ? 1 : 0),
    previous: page > 1 && urlOf(Math.min(page - 1, pages)),
    next: page < pages && urlOf(page + 1),
  };
}

/** The first page, the last, and those around the middle one. A gap leads to its own middle. */
function numbersAround(middle: number, pages: number, neighbours: number) {
  const around = Array.from({ length: 2 * neighbours + 1 }, (_, at) => middle - neighbours + at);
  const shown = [...new Set([1, ...around, pages])].filter((number) => number >= 1 && number <= pages);
  return shown.flatMap((number, at) => {
    const before = shown[at - 1] ?? 0;
    const skipped = number - before - 1;
    const gap = { number: Math.round((before + number) / 2), isGap: skipped > 1 };
    return [...(skipped > 0 ? [gap] : []), { number, isGap: false }];
  });
}

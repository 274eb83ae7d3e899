import type { Sample, Status } from 'nestjs-preheat';
import UPlot from 'uplot';
import { find } from './dom.js';
import { count, duration, rate } from './format.js';
import { allReads, LEVELS, sum } from './levels.js';

const HEIGHT = 150;
const SHORTEST_SPAN = 30;

const colour = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

interface Line {
  label: string;
  colour: string;
  /** How opaque the area under it is, in hexadecimal. A line without one is a limit, and is dashed. */
  fill?: string;
  /** Its area is the band that the line before it stands on. */
  isStacked?: boolean;
  height(sample: Sample, status: Status): number | undefined;
  /** For the legend, which shows the second under the pointer, or else the latest. */
  describe(sample: Sample, status: Status): string | undefined;
}

function chart(selector: string, lines: readonly Line[], top: (highest: number) => number, unit = '') {
  const container = find(selector);
  let shown: { samples: (Sample | undefined)[]; status: Status } | undefined;
  const axis = { stroke: colour('muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  const series = lines.map((line): UPlot.Series => ({
    label: line.label,
    stroke: colour(line.colour),
    width: line.isStacked ? 0 : 1.5,
    fill: line.fill && colour(line.colour) + line.fill,
    dash: line.fill ? undefined : [5, 5],
    points: { show: false },
    value(_plot, _height, _series, index) {
      const sample = shown?.samples.at(index ?? -1);
      return (shown && sample && line.describe(sample, shown.status)) ?? '–';
    },
  }));
  const options: UPlot.Options = {
    width: container.clientWidth,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    series: [{}, ...series],
    bands: lines.flatMap(({ isStacked }, index): UPlot.Band[] =>
      isStacked ? [{ series: [index, index + 1] }] : [],
    ),
    scales: { y: { range: (_plot, _lowest, highest) => [0, top(highest)] } },
    axes: [
      { ...axis, size: 24, space: 80, grid: { show: false }, values: '{HH}:{mm}:{ss}' },
      {
        ...axis,
        size: 44,
        space: 26,
        grid: { stroke: colour('line'), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => count(tick) + unit),
      },
    ],
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: 'time' } },
    legend: { markers: { width: 0, fill: (_plot, index) => colour(lines[index - 1]?.colour ?? 'muted') } },
  };
  const plot = new UPlot(options, [[], ...lines.map(() => [])], container);
  new ResizeObserver(() => plot.setSize({ width: container.clientWidth, height: HEIGHT })).observe(container);

  return (status: Status) => {
    const seconds = secondsOf(status.history);
    const bySecond = new Map(status.history.map((sample) => [sample.at, sample]));
    const samples = seconds.map((second) => bySecond.get(second));
    shown = { samples, status };
    const heights = lines.map((line) =>
      samples.map((sample) => (sample && line.height(sample, status)) ?? null),
    );
    plot.setData([seconds, ...heights]);
  };
}

/** Every second up to the latest, so that one with no sample shows as a gap. */
function secondsOf(history: readonly Sample[]): number[] {
  const last = history.at(-1)?.at ?? Math.floor(Date.now() / 1_000);
  const length = Math.max(last - (history[0]?.at ?? last) + 1, SHORTEST_SPAN);
  return Array.from({ length }, (_, index) => last - length + 1 + index);
}

/** Each level is as high as its own share and those after it, which stacks them. */
const levelLines = LEVELS.map(({ name, label, colour: tone }, index): Line => {
  const share = (sample: Sample, reads: number) =>
    allReads(sample) ? (reads / allReads(sample)) * 100 : undefined;
  return {
    label,
    colour: tone,
    fill: index === 0 ? '50' : 'd0',
    isStacked: index > 0,
    height: (sample) => share(sample, sum(LEVELS.slice(index).map((level) => sample[level.name]))),
    describe: (sample) => share(sample, sample[name])?.toFixed().concat('%'),
  };
});

const queryLines: Line[] = [
  {
    label: 'Loads',
    colour: 'info',
    fill: '50',
    height: ({ queries, otherQueries }) => queries + otherQueries,
    describe: ({ queries }) => rate(queries),
  },
  {
    label: 'Polls and upkeep',
    colour: 'muted',
    fill: '50',
    isStacked: true,
    height: ({ otherQueries }) => otherQueries,
    describe: ({ otherQueries }) => rate(otherQueries),
  },
];

const lagLines: Line[] = [
  {
    label: 'Worst instance',
    colour: 'good',
    fill: '30',
    height: ({ lag }) => lag,
    describe: ({ lag }) => (lag === undefined ? undefined : duration(lag)),
  },
  {
    label: 'Reads wait above',
    colour: 'warn',
    height: (_sample, { feed }) => feed.maxStaleness,
    describe: (_sample, { feed }) => duration(feed.maxStaleness),
  },
];

export function createCharts(): (status: Status) => void {
  const withHeadroom = (highest: number) => Math.max(highest * 1.15, 5);
  const charts = [
    chart('#levels-chart', levelLines, () => 100, '%'),
    chart('#queries-chart', queryLines, withHeadroom),
    chart('#lag-chart', lagLines, withHeadroom),
  ];
  return (status) => charts.forEach((draw) => draw(status));
}

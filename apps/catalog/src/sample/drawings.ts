/** The sample catalog's pictures: each thing is drawn once, on a 400 by 400 canvas, in any colour. */

const WOOD = '#c08f5c';
const DARK_WOOD = '#8a5a36';
const STEEL = '#c9ced1';
const IRON = '#2f3033';

/** Each colour with the backdrop that sets it off. */
const PALETTE = {
  ember: ['#c4532f', '#f6e6da'],
  sage: ['#869c7c', '#e9eee3'],
  ocean: ['#3d6580', '#e2eaee'],
  mustard: ['#d9a23a', '#f7eed9'],
  charcoal: ['#3d3e42', '#ebe8e3'],
  walnut: [DARK_WOOD, '#f1e7da'],
} as const;

const fill = (path: string, colour: string) => `<path d="${path}" fill="${colour}"/>`;
const line = (path: string, colour: string, width: number) =>
  `<path d="${path}" fill="none" stroke="${colour}" stroke-width="${width}"/>`;
const box = (x: number, y: number, width: number, height: number, radius: number, colour: string) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" rx="${radius}" fill="${colour}"/>`;
const disc = (x: number, y: number, radius: number, colour: string) =>
  `<circle cx="${x}" cy="${y}" r="${radius}" fill="${colour}"/>`;
/** A shape lit from the left. */
const solid = (path: string, colour: string) => fill(path, colour) + fill(path, 'url(#light)');
const shadow = (radius: number) => `<ellipse cx="200" cy="311" rx="${radius}" ry="9" fill="#00000018"/>`;
const tilted = (degrees: number, ...parts: string[]) =>
  `<g transform="rotate(${degrees} 200 200)">${parts.join('')}</g>`;

const DRAWINGS = {
  kettle: (colour: string) => [
    shadow(108),
    line('M143 185C128 66 272 66 257 185', IRON, 7),
    line('M170 104Q200 87 230 104', WOOD, 19),
    solid('M268 228 316 172 333 183 292 272Z', colour),
    disc(200, 143, 12, WOOD),
    solid('M104 286C100 205 142 156 200 156S300 205 296 286Q295 306 275 306H125Q105 306 104 286Z', colour),
    line('M157 173Q200 185 243 173', '#00000030', 3),
    box(112, 299, 176, 11, 5, IRON),
  ],
  skillet: (colour: string) => [
    tilted(
      -42,
      disc(150, 209, 102, '#00000018'),
      line('M240 200H346', colour, 30),
      disc(344, 200, 6, '#ebe8e3'),
      disc(152, 200, 101, colour),
      disc(152, 200, 91, '#ffffff1c'),
      disc(152, 200, 76, IRON),
      fill('M108 196C106 160 150 150 176 162S204 214 180 234 110 236 108 196Z', '#fbf6ec'),
      disc(155, 196, 19, '#eeab2c'),
    ),
  ],
  casserole: (colour: string) => [
    shadow(112),
    line('M66 208H334', colour, 17),
    solid('M90 190H310L302 280Q299 310 268 310H132Q101 310 98 280Z', colour),
    box(193, 128, 14, 20, 2, '#9aa0a4'),
    box(177, 120, 46, 13, 6, STEEL),
    solid('M84 186Q84 176 96 173C130 134 270 134 304 173Q316 176 316 186Z', colour),
    line('M87 188H313', '#00000050', 4),
    line('M132 166Q200 150 268 166', '#ffffff38', 3),
  ],
  mug: (colour: string) => [
    shadow(88),
    line('M258 186C330 172 326 276 256 268', colour, 19),
    solid('M122 156H266V284Q266 310 240 310H148Q122 310 122 284Z', '#e2cfb2'),
    solid('M122 156H266V268Q230 282 194 272T122 274Z', colour),
    line('M124 156H264', '#e2cfb2', 6),
    line('M166 132c-16-22 16-28 0-50m30 50c-16-22 16-34 0-60m30 60c-16-22 16-28 0-50', '#ffffffd0', 6),
  ],
  bowls: (colour: string) => [
    shadow(84),
    box(162, 298, 76, 13, 4, '#d3bd9c'),
    solid('M124 134H276C272 230 128 230 124 134Z', colour),
    solid('M102 170H298C292 280 108 280 102 170Z', '#f8f3ea'),
    solid('M78 210H322C316 336 84 336 78 210Z', colour),
    line('M80 210H320M104 170H296M126 134H274', '#d3bd9c', 5),
  ],
  teapot: (colour: string) => [
    shadow(96),
    line('M128 196C50 170 56 280 130 274', colour, 15),
    solid('M274 226C304 226 296 180 330 170L341 178C322 196 330 270 270 284Z', colour),
    disc(200, 134, 11, WOOD),
    fill('M158 166C166 134 234 134 242 166Z', WOOD),
    solid('M156 164H244C304 196 304 280 246 310H154C96 280 96 196 156 164Z', colour),
    line('M116 232Q200 252 284 232M117 246Q200 266 283 246', '#ffffff55', 3),
  ],
  dripper: (colour: string) => [
    shadow(84),
    line('M246 226C304 220 304 286 262 286', '#ffffffd8', 9),
    fill('M162 200H238L270 288Q275 310 252 310H148Q125 310 130 288Z', '#ffffffc0'),
    fill('M149 254H251L263 289Q267 303 250 303H150Q133 303 137 289Z', '#59361f'),
    line('M200 204V236', '#59361f', 3),
    fill('M124 88H276L260 116H140Z', '#fffdf8'),
    solid('M126 108H274L222 192H178Z', colour),
    line('M160 120 186 180M200 120V180M240 120 214 180', '#00000020', 3),
    box(146, 190, 108, 11, 5, colour),
  ],
  knife: (colour: string) => [
    tilted(
      -42,
      fill('M22 182 250 174V236C150 238 66 226 22 182Z', STEEL),
      fill('M22 182C76 216 150 225 250 224V236C150 238 66 226 22 182Z', '#f7f9fa'),
      box(254, 173, 122, 32, 13, colour),
      box(246, 173, 18, 33, 3, '#a9afb3'),
      ...[286, 318, 350].map((x) => disc(x, 189, 4, '#ecd9ac')),
    ),
  ],
  board: (colour: string) => [
    tilted(
      18,
      box(122, 136, 170, 216, 26, '#00000016'),
      box(178, 52, 44, 110, 22, colour),
      box(115, 128, 170, 216, 26, colour),
      line(
        'M146 146q12 90-4 180M180 140q-12 70 4 190M222 144q14 100-4 184M256 150q-8 80 2 170',
        '#ffffff22',
        3,
      ),
      disc(200, 76, 8, '#f1e7da'),
      disc(226, 272, 31, '#efc544'),
      disc(226, 272, 25, '#fbe9a2'),
      line('M203 272h46m-35-20 24 40m0-40-24 40', '#fffaf0', 2),
    ),
  ],
  mill: (colour: string) => [
    shadow(66),
    disc(200, 80, 8, '#c9a24e'),
    solid('M176 146C140 108 172 86 200 86S260 108 224 146Z', colour),
    solid('M168 152H232C214 200 222 240 244 288V310H156V288C178 240 186 200 168 152Z', colour),
    line('M170 149H230M157 288H243', '#c9a24e', 6),
    ...[118, 134, 270, 284, 304].map((x) => disc(x, 310 + (x % 7), 4, IRON)),
  ],
  apron: (colour: string) => [
    line('M166 122C160 36 240 36 234 122', DARK_WOOD, 7),
    line('M122 198C70 204 104 250 76 292M278 198C330 204 296 250 324 292', DARK_WOOD, 6),
    solid('M158 114H242Q244 184 282 192L288 342H112L118 192Q156 184 158 114Z', colour),
    line('M236 252 246 208', WOOD, 9),
    box(148, 238, 104, 62, 7, colour),
    box(148, 238, 104, 62, 7, '#00000020'),
    line('M200 242V296M118 332H282', '#ffffff50', 2),
    disc(166, 124, 4, '#ecd9ac'),
    disc(234, 124, 4, '#ecd9ac'),
  ],
  towels: (colour: string) => [
    line('M68 96H332', WOOD, 12),
    solid('M186 92Q186 86 194 86H296Q304 86 304 92V296H186Z', colour),
    line('M189 262H301M189 274H301', '#fbf6ec', 4),
    solid('M98 92Q98 86 106 86H212Q220 86 220 92V324H98Z', '#fbf6ec'),
    line('M118 89V321M128 89V321M190 89V321M200 89V321M100 290H218M100 300H218', colour, 3.5),
  ],
};

export type Thing = keyof typeof DRAWINGS;
export type Colour = keyof typeof PALETTE;

const LIGHT = `<linearGradient id="light">
  <stop stop-color="#fff" stop-opacity=".04"/><stop offset=".22" stop-color="#fff" stop-opacity=".2"/>
  <stop offset=".55" stop-color="#fff" stop-opacity="0"/><stop offset=".55" stop-opacity="0"/>
  <stop offset="1" stop-opacity=".17"/></linearGradient>`;

export const pictureName = (thing: string, colour: string) => `${thing}-${colour}.svg`;

/** Every thing in every colour, by file name. */
export function drawAll(): [name: string, svg: string][] {
  return Object.entries(DRAWINGS).flatMap(([thing, draw]) =>
    Object.entries(PALETTE).map(([name, [colour, backdrop]]): [string, string] => [
      pictureName(thing, name),
      `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 400 400" stroke-linecap="round">
      ${LIGHT}${box(0, 0, 400, 400, 0, backdrop)}${draw(colour).join('')}</svg>`,
    ]),
  );
}

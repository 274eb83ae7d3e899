import type { Colour, Thing } from './drawings.js';

export interface SampleProduct {
  name: string;
  thing: Thing;
  /** More than one makes variants, as do sizes. */
  colours: [Colour, ...Colour[]];
  price: string;
  compareAtPrice?: string;
  /** The price of each size. */
  sizes?: Record<string, string>;
  /** Of each variant. */
  stock: number;
  soldOutColour?: Colour;
  /** From the first start, for a month. */
  salePrice?: string;
  description: string;
  specification: Record<string, string>;
  reviews: [rating: number, body: string][];
}

const FOUNDRY = { name: 'Ember & Iron', level: 5, goodCommentRate: '0.984' };
const POTTERY = { name: 'Low Tide Pottery', level: 4, goodCommentRate: '0.971' };
const WORKSHOP = { name: 'Grain & Thread', level: 3, goodCommentRate: '0.956' };

export const SAMPLE_SERVICE = 'Free delivery, 30-day returns and a two-year guarantee';

const cookware: SampleProduct[] = [
  {
    name: 'Enamel Stovetop Kettle',
    thing: 'kettle',
    colours: ['ember', 'sage', 'ocean'],
    price: '48.00',
    compareAtPrice: '60.00',
    sizes: { '1.5 L': '48.00', '2.2 L': '56.00' },
    stock: 24,
    description:
      '<p>Two coats of enamel over steel, with a beech handle that stays cool.</p><ul><li>A wide base that boils quickly on any hob</li><li>A spout that pours without a drip</li></ul>',
    specification: {
      Material: 'Enamelled steel, beech',
      Hobs: 'Gas, electric, induction',
      Care: 'Wash by hand',
    },
    reviews: [
      [5, 'Boils faster than the electric one it replaced, and it never leaves the hob.'],
      [5, 'The colour is just as pictured.'],
      [4, 'Pours well. The larger size is heavy when full.'],
    ],
  },
  {
    name: 'Cast-Iron Skillet',
    thing: 'skillet',
    colours: ['charcoal'],
    price: '39.00',
    sizes: { '20 cm': '39.00', '26 cm': '52.00', '30 cm': '64.00' },
    stock: 40,
    description:
      '<p>Ground smooth and seasoned three times. <strong>Preheat it for five minutes</strong> and nothing sticks.</p>',
    specification: { Material: 'Cast iron', 'Oven safe': 'To 300 °C' },
    reviews: [
      [5, 'Eggs slid out on the first try.'],
      [4, 'Heavy, as it should be.'],
    ],
  },
  {
    name: 'Round Casserole',
    thing: 'casserole',
    colours: ['ocean', 'ember', 'mustard'],
    price: '119.00',
    stock: 7,
    soldOutColour: 'mustard',
    description: '<p>A close lid keeps stews moist and gives bread a proper crust.</p>',
    specification: { Material: 'Enamelled cast iron', Capacity: '4.2 L' },
    reviews: [[5, 'A loaf every weekend since it came.']],
  },
];

const coffeeAndTea: SampleProduct[] = [
  {
    name: 'Pour-Over Set',
    thing: 'dripper',
    colours: ['mustard', 'charcoal'],
    price: '34.00',
    stock: 31,
    description: '<p>A ribbed stoneware dripper on a glass jug, for two large cups.</p>',
    specification: { Capacity: '600 ml', Filters: 'Cone, size 02' },
    reviews: [[4, 'Clean coffee and easy to rinse.']],
  },
  {
    name: 'Stoneware Teapot',
    thing: 'teapot',
    colours: ['sage', 'ocean'],
    price: '42.00',
    salePrice: '34.00',
    stock: 12,
    description: '<p>Thick walls keep the second cup hot. A steel strainer sits under the oak lid.</p>',
    specification: { Material: 'Stoneware, oak', Capacity: '900 ml' },
    reviews: [[5, 'Still hot after half an hour.']],
  },
  {
    name: 'Dipped Mug',
    thing: 'mug',
    colours: ['ocean', 'ember', 'sage', 'mustard'],
    price: '16.00',
    stock: 85,
    description: '<p>Each is dipped by hand, so the line of the glaze is never the same twice.</p>',
    specification: { Capacity: '350 ml', Care: 'Dishwasher safe' },
    reviews: [
      [5, 'The handle fits a whole hand.'],
      [3, 'Smaller than I expected.'],
    ],
  },
];

const tableware: SampleProduct[] = [
  {
    name: 'Nesting Bowls',
    thing: 'bowls',
    colours: ['ember', 'sage'],
    price: '44.00',
    compareAtPrice: '55.00',
    stock: 18,
    description: '<p>Three bowls for mixing and serving that take the shelf space of one.</p>',
    specification: { Material: 'Stoneware', Diameters: '15, 20 and 25 cm' },
    reviews: [[5, 'They go from the oven to the table.']],
  },
];

const tools: SampleProduct[] = [
  {
    name: 'Chef’s Knife',
    thing: 'knife',
    colours: ['walnut'],
    price: '74.00',
    stock: 15,
    description: '<p>A thin, full-tang blade, balanced at the bolster.</p>',
    specification: { Blade: '20 cm stainless steel', Weight: '190 g' },
    reviews: [[5, 'Sharp out of the box.']],
  },
  {
    name: 'Pepper Mill',
    thing: 'mill',
    colours: ['sage', 'charcoal'],
    price: '28.00',
    stock: 22,
    description: '<p>A ceramic burr that goes from dust to cracked with a turn of the brass nut.</p>',
    specification: { Material: 'Lacquered beech', Height: '18 cm' },
    reviews: [],
  },
  {
    name: 'Serving Board',
    thing: 'board',
    colours: ['walnut'],
    price: '36.00',
    stock: 0,
    description: '<p>Cut from a single plank and finished with linseed oil.</p>',
    specification: { Material: 'Walnut', Dimensions: '42 × 24 cm' },
    reviews: [[5, 'Too handsome to chop on.']],
  },
];

const linens: SampleProduct[] = [
  {
    name: 'Canvas Apron',
    thing: 'apron',
    colours: ['ocean', 'mustard'],
    price: '38.00',
    stock: 26,
    description: '<p>Washed canvas with leather straps and a pocket deep enough for a spoon.</p>',
    specification: { Material: 'Cotton canvas, leather', Length: '86 cm' },
    reviews: [[4, 'Softens after two washes.']],
  },
  {
    name: 'Linen Tea Towels',
    thing: 'towels',
    colours: ['ember', 'ocean'],
    price: '19.00',
    stock: 60,
    description: '<p>A pair, one plain and one striped. They leave no lint on glass.</p>',
    specification: { Material: 'Linen', Dimensions: '50 × 70 cm' },
    reviews: [],
  },
];

export const SAMPLE_CATALOG: { shop: typeof FOUNDRY; categories: Record<string, SampleProduct[]> }[] = [
  { shop: FOUNDRY, categories: { Cookware: cookware } },
  { shop: POTTERY, categories: { 'Coffee & Tea': coffeeAndTea, Tableware: tableware } },
  { shop: WORKSHOP, categories: { 'Kitchen Tools': tools, Linens: linens } },
];

/** Each sub-category's parent, which comes before it in the catalog. */
export const SAMPLE_PARENTS: Record<string, string> = { Linens: 'Kitchen Tools' };

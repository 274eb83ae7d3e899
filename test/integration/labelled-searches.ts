/**
 * Model-labelled searches: what a shopper would hope to see, judged from the catalogs' own words and not from what
 * the search gives. They run on the sample catalog together with the products below.
 */

/** By category, as `POST /admin/products` takes them. */
export const PRODUCTS: Record<string, object[]> = {
  'Home > Utensils': [
    { name: 'Wooden Spoon', specification: { Brand: 'Birchmoor' }, description: 'Carved by hand.' },
    {
      name: 'Utensil Set with Spoon and Spatula',
      specification: { Brand: 'Birchmoor' },
      description: 'Five pieces.',
    },
    { name: 'Spoon Rest', description: 'Keeps the counter clean.' },
    { name: 'Long Olive Wood Tasting Spoon 30 cm' },
  ],
  Gifts: [{ name: 'Breakfast Gift Box', description: 'A bowl, a spoon and a jar of honey.' }],
  Home: [{ name: 'Salt & Pepper Shakers' }, { name: 'Stock Pot' }],
  Furniture: [{ name: 'Wooden Shelf', specification: { Brand: 'Birchmoor' } }, { name: 'Wooden Stool' }],
  Audio: [
    {
      name: 'Wireless Headphones',
      specification: { Brand: 'Sonavue' },
      tags: ['bluetooth', 'travel'],
      description: 'Thirty hours on one charge.',
    },
    { name: 'Portable Speaker', specification: { Brand: 'Sonavue' }, tags: ['bluetooth'] },
    { name: 'Studio Headphones', specification: { Brand: 'Klangwerk' }, description: 'Needs no battery.' },
    { name: 'Charging Cable', sku: 'CB-778' },
    { name: 'Charging Brick', sku: 'CB-7781' },
    { name: 'iPhone 15 Case' },
  ],
  'Clothing > Tops': [
    { name: 'Pocket Tee', variants: [{ options: { Colour: 'Blue' }, price: 10 }] },
    { name: 'Striped Tee', variants: [{ options: { Colour: 'Red' }, price: 10 }] },
    { name: 'Logo T-Shirt' },
    { name: 'Oxford Shirt', variants: [{ options: { Colour: 'Blue' }, price: 10 }] },
  ],
  Clothing: [{ name: "Men's Down Jacket" }, { name: 'Rain Jacket' }, { name: 'Merino Scarf' }],
  Art: [{ name: 'Stretched Canvas' }],
  Jewellery: [{ name: 'Silver Earrings' }, { name: 'Signet Ring' }],
  Garden: [{ name: 'Watering Can' }, { name: 'Crème Brûlée Torch' }, { name: 'Große Gießkanne' }],
  World: [
    { name: 'Чайник эмалированный' },
    { name: '景德镇手工陶瓷茶杯' },
    { name: '竹制茶杯垫' },
    { name: '陶器マグカップ' },
    { name: 'إِبْرِيق شاي نحاسي' },
  ],
};

interface Labelled {
  q: string;
  /** These come first, in any order. */
  best: string[];
  /** These follow, in any order. Nothing else may be found. */
  rest?: string[];
  corrected?: string;
}

const HEADPHONES = ['Wireless Headphones', 'Studio Headphones'];
const KETTLE = ['Enamel Stovetop Kettle'];
const SPOONS = ['Wooden Spoon', 'Long Olive Wood Tasting Spoon 30 cm'];
const MENTION_A_SPOON = [
  'Utensil Set with Spoon and Spatula',
  'Spoon Rest',
  'Breakfast Gift Box',
  'Canvas Apron',
];

export const SEARCHES: Record<string, Labelled[]> = {
  'words that the page shows': [
    { q: 'cookware', best: [...KETTLE, 'Cast-Iron Skillet', 'Round Casserole'] },
    { q: 'clothing jacket', best: ["Men's Down Jacket", 'Rain Jacket'] },
    { q: 'clothing red', best: ['Striped Tee'] },
    { q: 'low tide mug', best: ['Dipped Mug'] },
    { q: 'sonavue headphones', best: ['Wireless Headphones'] },
    { q: 'bluetooth', best: ['Wireless Headphones', 'Portable Speaker'] },
    { q: 'blue tee', best: ['Pocket Tee'] },
    { q: 'sage kettle', best: KETTLE },
    { q: 'mustard kettle', best: [] },
    { q: 'induction', best: KETTLE },
  ],
  typos: [
    { q: 'ketle', best: KETTLE, corrected: 'kettle' },
    { q: 'Sage ketle', best: KETTLE, corrected: 'Sage kettle' },
    { q: 'hedphones', best: HEADPHONES, corrected: 'headphones' },
    { q: 'wireles hedfones', best: [] },
    { q: 'wirless headfones', best: ['Wireless Headphones'], corrected: 'wireless headphones' },
    { q: 'kinfe', best: ['Chef’s Knife'], corrected: 'knife' },
    { q: 'sasserole', best: ['Round Casserole'], corrected: 'casserole' },
    { q: 'sonaveu speaker', best: ['Portable Speaker'], corrected: 'sonavue speaker' },
    { q: 'tablewar', best: ['Nesting Bowls'] },
    { q: 'furnitrue', best: ['Wooden Shelf', 'Wooden Stool'], corrected: 'furniture' },
    { q: 'bruleee', best: ['Crème Brûlée Torch'], corrected: 'brûlée' },
    { q: 'чайнк', best: ['Чайник эмалированный'], corrected: 'чайник' },
    { q: 'CB-779', best: [] },
    { q: 'trampoline', best: [] },
  ],
  plurals: [
    { q: 'knives', best: ['Chef’s Knife'] },
    { q: 'scarves', best: ['Merino Scarf'] },
    { q: 'canvases', best: ['Stretched Canvas'], rest: ['Canvas Apron'] },
    { q: 'shelves', best: ['Wooden Shelf'], rest: ['Nesting Bowls'] },
    { q: 'headphone', best: HEADPHONES },
    { q: 'batteries', best: ['Studio Headphones'] },
    { q: 'nested bowls', best: ['Nesting Bowls'] },
  ],
  'parts, and joined and split words': [
    { q: 'pot', best: ['Stock Pot'], rest: ['Stoneware Teapot'] },
    { q: 'stoneware pot', best: ['Stoneware Teapot'] },
    { q: 'ring', best: ['Signet Ring'], rest: ['Silver Earrings'] },
    { q: 'kanne', best: ['Große Gießkanne'] },
    { q: 'tshirt', best: ['Logo T-Shirt'] },
    { q: 't shirt', best: ['Logo T-Shirt'] },
    { q: 'tea pot', best: ['Stoneware Teapot'] },
    { q: 'head phones', best: HEADPHONES },
    { q: 'teatowels', best: ['Linen Tea Towels'] },
    { q: 'cb778', best: ['Charging Cable'], rest: ['Charging Brick'] },
    { q: 'cb 778', best: ['Charging Cable'], rest: ['Charging Brick'] },
    { q: 'iphone15', best: ['iPhone 15 Case'] },
    { q: 'salt and pepper', best: ['Salt & Pepper Shakers'] },
    { q: 'mens jacket', best: ["Men's Down Jacket"] },
    { q: "chef's knife", best: ['Chef’s Knife'] },
    { q: 'down jacket', best: ["Men's Down Jacket"] },
  ],
  'a last word that is still being typed': [
    { q: 'wooden sh', best: ['Wooden Shelf'] },
    { q: 'wooden s', best: ['Wooden Shelf', 'Wooden Stool', 'Wooden Spoon'] },
    { q: 'kettle oc', best: KETTLE },
    { q: 'board lins', best: ['Serving Board'] },
  ],
  'other scripts': [
    { q: '景德镇茶杯', best: ['景德镇手工陶瓷茶杯'] },
    { q: '茶杯', best: ['景德镇手工陶瓷茶杯'], rest: ['竹制茶杯垫'] },
    { q: '陶器のカップ', best: ['陶器マグカップ'] },
    { q: 'ابريق', best: ['إِبْرِيق شاي نحاسي'] },
    { q: 'إبريق نحاسى', best: ['إِبْرِيق شاي نحاسي'] },
    { q: 'grosse giesskanne', best: ['Große Gießkanne'] },
  ],
  ranking: [
    { q: 'spoon', best: SPOONS, rest: MENTION_A_SPOON },
    { q: 'spoons', best: SPOONS, rest: MENTION_A_SPOON },
    { q: 'spoon rest', best: ['Spoon Rest'] },
    { q: 'linen', best: ['Linen Tea Towels'], rest: ['Canvas Apron'] },
  ],
};

import { freePort, Program, PROJECT_ROOT } from '../../test/support/index.js';
import type { Catalog } from './catalogs.js';
import { Instance } from './instance.js';
import { zipfIds } from './keys.js';

const MAIN = 'bench/vendure/main.js';
const READS_PER_WRITE = 100;
const DRAWS = 10_000;
const NO_TELEMETRY = { VENDURE_DISABLE_TELEMETRY: 'true', NODE_ENV: 'production' };

const CARD = 'id name slug featuredAsset { preview } variants { priceWithTax currencyCode }';
const PRODUCT = `query ($slug: String) { product(slug: $slug) { id name slug description featuredAsset { preview }
  assets { preview } facetValues { name facet { name } } optionGroups { name options { name } }
  variants { id name sku priceWithTax currencyCode stockLevel options { name } } } }`;
const LIST = `query ($skip: Int) { products(options: { skip: $skip, take: 6, sort: { id: ASC } }) { totalItems items { ${CARD} } } }`;
const COLLECTION = `query ($slug: String) { collection(slug: $slug) { name description breadcrumbs { name } children { name }
  productVariants(options: { take: 6, sort: { id: ASC } }) { totalItems items { name priceWithTax product { id name slug } } } } }`;

export interface Tally {
  answers: number;
  seconds: number;
  /** All that reached Postgres but the polls, the writes included. */
  statements: number;
  polls: number;
}

/** A process of Vendure. */
export class Shop extends Instance {
  constructor(
    port: number,
    readonly contender: string,
    databaseUrl: string,
    redisUrl: string,
    profileFolder?: string,
  ) {
    const flags = profileFolder
      ? ['--cpu-prof', `--cpu-prof-dir=${profileFolder}`, `--cpu-prof-name=${contender}.cpuprofile`]
      : [];
    const env = {
      ...NO_TELEMETRY,
      CONTENDER: contender,
      PORT: String(port),
      DATABASE_URL: databaseUrl,
      REDIS_URL: redisUrl,
    };
    super(port, process.execPath, [...flags, MAIN], env);
  }

  static async populate(databaseUrl: string): Promise<void> {
    const env = { ...NO_TELEMETRY, PORT: String(await freePort()), DATABASE_URL: databaseUrl };
    const populating = new Program(process.execPath, [MAIN, 'populate'], { cwd: PROJECT_ROOT, env });
    if ((await populating.exited()) !== 0)
      throw new Error(`Vendure's sample data did not load:\n${populating.logs}`);
  }

  protected override answers(): Promise<boolean> {
    return Promise.resolve(this.logs.includes('Ready.'));
  }
}

/** Zipf reads of a shop, and Zipf writes that put a rising number into a product's name, by which an old answer shows. */
export class Shoppers {
  oldAnswers = 0;
  private turn = 0;
  private readonly draws: string[];
  private readonly commits = new Map<string, { revision: number; at: number }[]>();

  private constructor(
    private readonly database: Catalog,
    private readonly allowance: number,
    private readonly products: readonly { id: string; slug: string }[],
    private readonly collections: readonly string[],
  ) {
    this.draws = zipfIds(DRAWS, products.length);
  }

  /** `allowance` is how far behind a commit an answer may be, in milliseconds. */
  static async of(database: Catalog, allowance: number): Promise<Shoppers> {
    const products = await database.query<{ id: string; slug: string }>(
      'SELECT "baseId"::text AS id, slug FROM product_translation ORDER BY "baseId"',
    );
    const collections = await database.query<{ slug: string }>(
      'SELECT slug FROM collection_translation t JOIN collection c ON c.id = t."baseId" WHERE NOT "isRoot" ORDER BY c.id',
    );
    return new Shoppers(
      database,
      allowance,
      products,
      collections.map(({ slug }) => slug),
    );
  }

  async browse(
    shop: Shop,
    clients: number,
    { answers: most = Infinity, seconds = Infinity },
  ): Promise<Tally> {
    const counted = await this.database.startCounting();
    const start = performance.now();
    let answers = 0;
    const client = async () => {
      while (answers < most && performance.now() - start < seconds * 1_000) {
        answers++;
        await this.takeTurn(shop, this.turn++);
      }
    };
    await Promise.all(Array.from({ length: clients }, client));
    const took = (performance.now() - start) / 1_000;
    const { statements, polls } = await counted();
    return { answers, seconds: took, statements: statements - polls, polls };
  }

  private async takeTurn(shop: Shop, turn: number): Promise<void> {
    const rank = Number(this.draws[turn % DRAWS]) - 1;
    const { id, slug } = this.products[rank] as Shoppers['products'][number];
    if (turn % READS_PER_WRITE === 0) await this.write(id, turn);
    const request =
      turn % 5 === 3
        ? { query: LIST, variables: { skip: 6 * Math.floor(rank / 6) } }
        : turn % 5 === 4
          ? { query: COLLECTION, variables: { slug: this.collections[rank % this.collections.length] } }
          : { query: PRODUCT, variables: { slug } };
    const askedAt = performance.now();
    const headers = { 'content-type': 'application/json' };
    const text = String(
      (await shop.expect('/shop-api', { method: 'POST', headers, body: JSON.stringify(request) })).body,
    );
    const shown = [...text.matchAll(/"id":"(\d+)","name":"[^"#]*(?:#(\d+))?","slug"/g)];
    if (text.includes('"errors"') || shown.length === 0)
      throw new Error(`Vendure answered ${text.slice(0, 500)}`);
    const isOld = ([, product = '', revision = -1]: RegExpExecArray) =>
      this.commits
        .get(product)
        ?.some((commit) => commit.revision > Number(revision) && commit.at < askedAt - this.allowance);
    if (shown.some(isOld)) this.oldAnswers++;
  }

  private async write(id: string, revision: number): Promise<void> {
    await this.database.query(
      `UPDATE product_translation SET name = split_part(name, '#', 1) || '#' || $2 WHERE "baseId" = $1`,
      [id, revision],
    );
    this.commits.set(id, [...(this.commits.get(id) ?? []), { revision, at: performance.now() }]);
  }
}

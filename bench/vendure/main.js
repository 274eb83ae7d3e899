// Vendure's shop API on its own sample data, with the cache that CONTENDER names. With `populate`, it fills the database.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';

const require = createRequire(import.meta.url);
const { bootstrap, DefaultLogger, LogLevel, VendurePlugin } = require('@vendure/core');
const { CONTENDER, DATABASE_URL, REDIS_URL, PORT } = process.env;
const isPopulating = process.argv[2] === 'populate';
const QUERIES = { exact: true, bounded: { maxStaleness: '100ms' } };

const keepsNoFiles = {
  writeFileFromBuffer: async (name) => name,
  writeFileFromStream: async (name, stream) => (stream.destroy(), name),
  readFileToBuffer: async () => Buffer.alloc(0),
  readFileToStream: async () => Readable.from([]),
  deleteFile: async () => {},
  fileExists: async () => false,
  toAbsoluteUrl: (_, name) => name,
};

/** All that Vendure needs to have its queries cached. */
function preheatPlugin(queries) {
  const { PreheatModule } = require('nestjs-preheat');
  class PreheatPlugin {}
  const imports = [PreheatModule.forRoot({ queries, redis: REDIS_URL, install: true })];
  VendurePlugin({ imports, compatibility: '^3.0.0' })(PreheatPlugin);
  return PreheatPlugin;
}

const assets = join(dirname(require.resolve('@vendure/create/package.json')), 'assets');
const config = {
  apiOptions: { port: Number(PORT), hostname: '127.0.0.1' },
  authOptions: {
    tokenMethod: 'bearer',
    superadminCredentials: { identifier: 'admin', password: crypto.randomUUID() },
  },
  dbConnectionOptions: { type: 'postgres', url: DATABASE_URL, synchronize: isPopulating },
  paymentOptions: { paymentMethodHandlers: [] },
  assetOptions: {
    assetStorageStrategy: keepsNoFiles,
    assetPreviewStrategy: { generatePreviewImage: async () => Buffer.alloc(0) },
  },
  importExportOptions: { importAssetsDir: join(assets, 'images') },
  logger: new DefaultLogger({ level: LogLevel.Warn }),
  plugins: QUERIES[CONTENDER] ? [preheatPlugin(QUERIES[CONTENDER])] : [],
};

if (isPopulating) {
  const { populate } = require('@vendure/core/cli');
  const { JobQueueService } = require('@vendure/core');
  const start = async () => {
    const app = await bootstrap(config);
    await app.get(JobQueueService).start();
    return app;
  };
  const app = await populate(
    start,
    { ...require(join(assets, 'initial-data.json')), paymentMethods: [] },
    join(assets, 'products.csv'),
  );
  // A job in the background puts the products into their collections.
  const { jobQueueStrategy } = app.get(require('@vendure/core').ConfigService).jobQueueOptions;
  while ((await jobQueueStrategy.findMany({ filter: { isSettled: { eq: false } } })).totalItems > 0)
    await new Promise((resolve) => setTimeout(resolve, 200));
  process.exit();
}

const app = await bootstrap(config);
const preheat = QUERIES[CONTENDER] && require('nestjs-preheat');
if (preheat) await app.get(preheat.Readiness).whenReady;
console.log('Ready.');

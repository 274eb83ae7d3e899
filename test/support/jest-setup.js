// Jest loads this file outside its module system, so it brings its own TypeScript loader.
import '@swc-node/register/esm-register';

export default async function startSharedPostgres() {
  const { startPostgres } = await import('./postgres.ts');
  globalThis.sharedPostgres = await startPostgres();
  process.env.SHARED_POSTGRES_URL = globalThis.sharedPostgres.url;
}

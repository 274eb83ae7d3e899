import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import type pg from 'pg';
import { PROJECT_ROOT } from '../folders.js';

const SCHEMA = join(PROJECT_ROOT, 'test/support/clients/schema.prisma');

/** Prisma's client for schema.prisma. It is generated on first use, so it has no types. */
export function prismaOn(pool: pg.Pool) {
  const { PrismaClient } = createRequire(import.meta.url)(generatedClient());
  return new PrismaClient({ adapter: new PrismaPg(pool) });
}

/** Kept between runs, for as long as the schema and Prisma stay the same. */
function generatedClient(): string {
  const digest = createHash('sha256').update(readFileSync(SCHEMA));
  digest.update(readFileSync(join(PROJECT_ROOT, 'node_modules/prisma/package.json')));
  const folder = join(PROJECT_ROOT, 'node_modules/.cache', `prisma-${digest.digest('hex').slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  const draft = `${folder}-${process.pid}`;
  // Naming an engine keeps Prisma from downloading one, which `generate` never runs.
  const env = {
    PRISMA_OUTPUT: draft,
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
    CHECKPOINT_DISABLE: '1',
  };
  const command = ['node_modules/prisma/build/index.js', 'generate', '--schema', SCHEMA];
  execFileSync(process.execPath, command, { cwd: PROJECT_ROOT, env, stdio: 'pipe' });
  // Another test file may have got there first.
  if (!existsSync(folder)) renameSync(draft, folder);
  return folder;
}

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from '@jest/globals';
import { createDatabase, eventually, npmInstall, pack, run } from '../support/index.js';
import { ExampleApp } from './example-app.js';

/** As tsc without skipLibCheck, but for our declarations alone. */
const CHECK_DECLARATIONS = `
  const ts = require('typescript');
  const config = ts.parseJsonConfigFileContent(require('./tsconfig.json'), ts.sys, '.', { skipLibCheck: false });
  const roots = ['index.d.ts', 'testing/index.d.ts'].map((file) => 'node_modules/nestjs-preheat/dist/esm/' + file);
  const program = ts.createProgram(roots, config.options);
  const ours = program.getSourceFiles().filter(({ fileName }) => fileName.includes('nestjs-preheat/dist'));
  if (ours.length <= roots.length) console.log('No declarations were read.');
  for (const file of ours) {
    for (const fault of program.getSemanticDiagnostics(file)) console.log(file.fileName, fault.messageText);
  }`;

const UNIT_TEST = `
  import { Test } from '@nestjs/testing';
  import { PreheatTestingModule, TestTables } from 'nestjs-preheat/testing';
  import { NoteCache } from './dist/note.cache.js';
  const imports = [PreheatTestingModule.forRoot({ tables: { notes: { id: 'integer' } } })];
  const module = await Test.createTestingModule({ imports, providers: [NoteCache] }).compile();
  await module.get(TestTables).save('notes', { id: 1, body: 'Saved' });
  console.log((await module.get(NoteCache).get(1)).body);`;

const app = new ExampleApp('drizzle');
const added = { packages: NaN, kilobytes: NaN, warnings: [''] };

async function installed() {
  const { packages } = JSON.parse(app.read('node_modules/.package-lock.json'));
  return {
    packages: Object.keys(packages).length,
    kilobytes: parseInt(await run(app.folder, 'du', '-sk', 'node_modules')),
  };
}

const engineWarnings = (output: string) => output.match(/EBADENGINE +package: .*/g) ?? [];

beforeAll(async () => {
  // With Express, since Fastify would bring some of the library's own dependencies.
  const manifest = app.read('package.json');
  app.write('package.json', manifest.replace('platform-fastify', 'platform-express'));
  const warnedOf: string[] = engineWarnings(await npmInstall(app.folder));
  const before = await installed();
  const output = await npmInstall(app.folder, await pack('library'));
  const after = await installed();
  added.packages = after.packages - before.packages;
  added.kilobytes = after.kilobytes - before.kilobytes;
  added.warnings = engineWarnings(output).filter((warning) => !warnedOf.includes(warning));

  await npmInstall(app.folder, '@nestjs/platform-fastify@12', '@nestjs/testing@12');
  await app.script('build');
});

it('adds at most 20 MB and 30 packages to an application, with no engine warning and no TypeORM', () => {
  console.info('The library adds', added);
  expect(added.kilobytes).toBeLessThanOrEqual(20 * 1024);
  expect(added.packages).toBeLessThanOrEqual(30);
  expect(added.warnings).toEqual([]);
  expect(existsSync(join(app.folder, 'node_modules/typeorm'))).toBe(false);
});

it('has declarations that compile strictly', async () => {
  expect(await app.node('--input-type=commonjs', '--eval', CHECK_DECLARATIONS)).toBe('');
});

it('has a testing module that runs, and lets the process end', async () => {
  expect(await app.node('--input-type=module', '--eval', UNIT_TEST)).toBe('Saved\n');
});

it('prints SQL that keeps the Drizzle example fresh, and SQL that removes it again', async () => {
  const database = await createDatabase();
  await database.query(app.read('tables.sql'));
  await database.query(await app.script('sql'));
  const { program, json } = await app.start({ DATABASE_URL: database.url });
  try {
    expect(await json('notes/1')).toEqual({ id: 1, topic: 'tea', body: 'Warm the pot.' });
    expect(await json('topics/tea')).toHaveLength(2);

    await database.query(`UPDATE notes SET topic = 'coffee' WHERE id = 1`);

    await eventually(async () => expect(await json('notes/1')).toMatchObject({ topic: 'coffee' }));
    expect(await json('topics/tea')).toHaveLength(1);
  } finally {
    await program.stop();
  }

  await database.query(await app.script('sql', '--down'));
  expect(await database.query('SELECT tgname FROM pg_trigger WHERE NOT tgisinternal')).toEqual([]);
  await database.drop();
});

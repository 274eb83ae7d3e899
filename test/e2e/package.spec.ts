import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import {
  createDatabase,
  eventually,
  freePort,
  installExample,
  installPackage,
  Program,
  PROJECT_ROOT,
  startService,
} from '../support/index.js';

let cwd: string;

beforeAll(async () => {
  cwd = await installPackage();
}, 180_000);

const node = (args: string[], folder = cwd) =>
  spawnSync(process.execPath, args, { cwd: folder, encoding: 'utf8' });

/** A preload that lists, at exit, every script that the process has compiled. */
const LIST_SCRIPTS = `data:text/javascript,${encodeURIComponent(`
  import { Session } from 'node:inspector';
  process.on('exit', () => {
    const [session, urls] = [new Session(), []];
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => params.url.startsWith('file:') && urls.push(params.url));
    session.post('Debugger.enable');
    console.error([...new Set(urls.map((url) => url.match(/.*node_modules.(nestjs-preheat.dist.apps.*|(@[^/]+.)?[^/]+)/)?.[1]))].join(' '));
  });`)}`;

/** As tsc without skipLibCheck, but it spares the declarations of other packages, which take most of the time. */
const BUILD_AND_CHECK_DECLARATIONS = `
  const ts = require('typescript');
  const config = ts.parseJsonConfigFileContent(require('./tsconfig.json'), ts.sys, '.', { skipLibCheck: false });
  const program = ts.createProgram(config.fileNames, config.options);
  const ours = program.getSourceFiles().filter(({ fileName }) => !/node_modules.(?!nestjs-preheat)/.test(fileName));
  if (!ours.some(({ fileName }) => fileName.endsWith('testing/index.d.ts'))) console.log('No declarations were read.');
  for (const file of ours) {
    for (const fault of program.getSemanticDiagnostics(file)) console.log(file.fileName, fault.messageText);
    program.emit(file);
  }`;

const CATALOG_ONLY =
  /pglite|fastify|swagger|express|pino|papaparse|excel|chardet|iconv|^(eta|xss|cors|uplot|cli-progress)$/;

describe('installed from `npm pack` in an empty folder', () => {
  it('is run by npx', () => {
    const { version } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));

    expect(
      execFileSync('npx', ['--no', '--', 'preheat', '--version'], { cwd, encoding: 'utf8' }).trim(),
    ).toBe(version);
  });

  it('serves the sample catalog, with its pages', async () => {
    const service = await startService({ cwd, bin: join(cwd, 'node_modules/.bin/preheat') });

    for (const path of ['/', '/products/1', '/p/1', '/docs']) {
      expect([path, (await service.fetch(path)).status]).toEqual([path, 200]);
    }
    expect(await service.stop()).toBe(0);
  });

  it("gives import and require the same library, and loads none of the catalog's packages", () => {
    const script = `
      import { PreheatModule } from 'nestjs-preheat';
      import { PreheatTestingModule } from 'nestjs-preheat/testing';
      const require = (await import('node:module')).createRequire(process.cwd() + '/');
      console.log(
        require('nestjs-preheat').PreheatModule === PreheatModule,
        require('nestjs-preheat/testing').PreheatTestingModule === PreheatTestingModule,
      );`;

    const { stdout, stderr } = node(['--import', LIST_SCRIPTS, '--input-type=module', '--eval', script]);

    const loaded = stderr.split(/\s/);
    expect(stdout.trim()).toBe('true true');
    expect(loaded).toEqual(expect.arrayContaining(['typeorm', 'devalue']));
    expect(loaded.filter((name) => CATALOG_ONLY.test(name) || name.includes('dist/apps'))).toEqual([]);
  });
});

describe('installed in the example application', () => {
  const USER = '7C9E6679-7425-40DE-944B-E07FC1F90AE7';

  beforeAll(async () => {
    await installExample('profiles', cwd);
    expect(node(['node_modules/typescript/bin/tsc'])).toMatchObject({ stdout: '', status: 0 });
  }, 180_000);

  async function expectItToServe(folder: string, poweredBy: string | null) {
    const [database, port] = await Promise.all([createDatabase(), freePort()]);
    const env = { DATABASE_URL: database.url, PORT: String(port), STAFF_TOKEN: 'staff' };
    const app = new Program(process.execPath, ['dist/main.js'], { cwd: folder, env });
    const get = (path: string, headers = {}) => fetch(`http://127.0.0.1:${port}/${path}`, { headers });
    const json = async (path: string) => (await get(path)).json();
    try {
      await eventually(async () => (await get('ready')).ok, { timeoutMs: 40_000 }).catch(() => {
        throw new Error(`The example did not get ready:\n${app.logs}`);
      });
      const { headers } = await get('settings/banner');
      expect(headers.get('cache-status')).toBe('preheat; hit; detail=memory');
      expect(headers.get('x-powered-by')).toBe(poweredBy);
      expect(await json(`profiles/${USER}`)).toMatchObject({ displayName: 'Sample user' });

      await database.query(
        `UPDATE profile SET "displayName" = 'Renamed'; UPDATE setting SET value = '"Sale"'`,
      );
      expect(await json(`profiles/${USER}`)).toEqual({
        userId: USER.toLowerCase(),
        displayName: 'Renamed',
        joinedAt: expect.any(String),
        deletedAt: null,
      });
      await eventually(async () => expect(await json('settings/banner')).toMatchObject({ value: 'Sale' }));

      const admin = ['admin/cache/status', 'admin/cache/warmups'];
      const answers = await Promise.all([
        ...['profiles/me', 'settings/unknown', ...admin].map((path) => get(path)),
        ...admin.map((path) => get(path, { authorization: 'Bearer staff' })),
      ]);
      expect(answers.map(({ status }) => status)).toEqual([400, 404, 403, 403, 200, 200]);
    } finally {
      await app.stop();
      await database.drop();
    }
  }

  it('serves fresh answers from CommonJS, on Express', async () => {
    expect(readFileSync(join(cwd, 'dist/app.module.js'), 'utf8')).toContain('require("nestjs-preheat")');

    await expectItToServe(cwd, 'Express');
  });

  it('does so from ES modules on Fastify too, with declarations that compile strictly', async () => {
    const folder = join(cwd, 'as-esm');
    for (const part of ['src', 'tsconfig.json'])
      cpSync(join(cwd, part), join(folder, part), { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
    writeFileSync(
      join(folder, 'src/main.ts'),
      `import { NestFactory } from '@nestjs/core';
       import { FastifyAdapter } from '@nestjs/platform-fastify';
       import type {} from 'nestjs-preheat/testing';
       import { AppModule } from './app.module.js';
       await (await NestFactory.create(AppModule, new FastifyAdapter())).listen(process.env.PORT!, '127.0.0.1');`,
    );

    expect(node(['--input-type=commonjs', '--eval', BUILD_AND_CHECK_DECLARATIONS], folder)).toMatchObject({
      stdout: '',
      status: 0,
    });
    await expectItToServe(folder, null);
  });

  it('prints the trigger SQL, up and down, with no database and none of the catalog', async () => {
    const command = [
      'node_modules/.bin/preheat',
      'sql',
      'dist/data-source.js',
      'dist/settings/setting.cache.js',
    ];
    const up = node(['--import', LIST_SCRIPTS, ...command]);
    const database = await createDatabase();
    const triggers = () =>
      database.query('SELECT tgrelid::regclass::text AS "table" FROM pg_trigger WHERE NOT tgisinternal');

    await database.query(`CREATE TABLE setting (name text); ${up.stdout}`);
    expect(await triggers()).toEqual([{ table: 'setting' }]);
    await database.query(node([...command, '--down']).stdout);
    expect(await triggers()).toEqual([]);

    const loaded = up.stderr.split(/\s/);
    expect(loaded.filter((name) => CATALOG_ONLY.test(name))).toEqual([]);
    expect(
      loaded.filter(
        (name) => name.includes('dist/apps') && !/\/(cli\/.*|main|describe-error)\.js$/.test(name),
      ),
    ).toEqual([]);
    await database.drop();
  });
});

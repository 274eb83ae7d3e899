// Readies the built library for packing: it bundles zod and cron, and adds a CommonJS copy.
//
// Node never loads that copy: `require` and `import` both get the ES modules, so a process holds each class
// once. It is for Jest, whose `require` cannot load ES modules, and for compilers that resolve as CommonJS.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { build } from 'rolldown';
import { filesIn } from './files.js';

const ESM = 'libs/preheat/dist/esm';
const COMMONJS = 'libs/preheat/dist/commonjs';
/** Installed, these take many megabytes. With each, the licenses of what its bundle holds. */
const BUNDLED = { zod: ['zod/LICENSE'], cron: ['cron/LICENSE', 'luxon/LICENSE.md'] };
/** These have no CommonJS build of their own, so the copy includes them. */
const ESM_ONLY = new Set(['bloomfilter', 'devalue']);
/** An application may have no types for these. Ours then fall back to `any`, rather than fail its build. */
const OPTIONAL_TYPES = /^.*(from |import\()['"](typeorm|pg|zod|cron|@nestjs\/terminus)['"].*$/gm;

for (const [name, licenses] of Object.entries(BUNDLED)) {
  const notices = licenses.map((path) => `/*! ${path}\n${readFileSync(`node_modules/${path}`, 'utf8')}*/`);
  await build({
    input: `libs/preheat/src/${name}.ts`,
    platform: 'node',
    output: { file: `${ESM}/${name}.js`, minify: true, keepNames: true, postBanner: notices.join('\n') },
  });
}

rmSync(COMMONJS, { recursive: true, force: true });
await build({
  input: { index: `${ESM}/index.js`, 'testing/index': `${ESM}/testing/index.js` },
  platform: 'node',
  external: (name) => !name.startsWith('.') && !isAbsolute(name) && !ESM_ONLY.has(name),
  output: { dir: COMMONJS, format: 'cjs', keepNames: true, dynamicImportInCjs: false },
});
writeFileSync(join(COMMONJS, 'package.json'), '{ "type": "commonjs" }\n');

for (const path of filesIn(ESM).filter((file) => file.endsWith('.d.ts'))) {
  const declarations = readFileSync(path, 'utf8').replaceAll('// @ts-ignore\n', '');
  writeFileSync(path, declarations.replace(OPTIONAL_TYPES, '// @ts-ignore\n$&'));
  cpSync(path, join(COMMONJS, relative(ESM, path)));
}

// Makes the dashboard one page with everything inline, and writes it as a module of the library.
//
// One page can be served at any path and behind any guard, and a module needs no file to be found at run time,
// which would differ between ES modules, CommonJS and bundlers.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'rolldown';

const SOURCE = 'libs/preheat/dashboard';
const OUTPUT = 'libs/preheat/src/operations/dashboard/page.built.ts';
const STYLES = [
  'node_modules/uplot/dist/uPlot.min.css',
  ...['layout', 'parts', 'savings'].map((name) => `${SOURCE}/${name}.css`),
];

/** @param {string} path */
const read = (path) => readFileSync(path, 'utf8');
/** @param {string} text */
const allow = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

const { output } = await build({
  input: `${SOURCE}/main.ts`,
  write: false,
  output: { minify: true, postBanner: `/*! uPlot\n${read('node_modules/uplot/LICENSE')}*/` },
});
// A browser hashes the text after it has turned each CRLF into LF.
const script = output[0].code.replaceAll('\r', '');
const style = STYLES.map(read).join('\n').replaceAll('\r', '');
const logo = `data:image/svg+xml,${encodeURIComponent(read(`${SOURCE}/logo.svg`))}`;

const html = read(`${SOURCE}/index.html`)
  .replaceAll('logo.svg', logo)
  .replace('</head>', () => `<style>${style}</style><script type="module">${script}</script></head>`);
const policy =
  `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; img-src data:; connect-src 'self'; ` +
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

writeFileSync(
  OUTPUT,
  `// Built from ${SOURCE}.\nexport const PAGE: { html: string; policy: string } = ${JSON.stringify({ html, policy })};\n`,
);

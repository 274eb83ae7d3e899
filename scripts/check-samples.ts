// Compiles every ```ts sample of the README and the docs. CONTRIBUTING.md says how to write one.
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';

/** Where a name that a sample does not import is looked for, after the samples above it. The first wins. */
const PACKAGES = [
  'nestjs-preheat',
  'nestjs-preheat/testing',
  '@nestjs/common',
  '@nestjs/core',
  '@nestjs/terminus',
  '@nestjs/testing',
  '@nestjs/typeorm',
  'typeorm',
  '@jest/globals',
];
const SAMPLE = /(?:<!-- given\s((?:(?!-->)[^])*)-->\s*)?^ *```(?:ts|typescript)\n([^]*?)^ *```$/dgm;
const RELATIVE_IMPORT = /^import [^;]* from '\.[^']*';$/gm;
/** TypeScript's ways of saying that it cannot find a name. */
const UNKNOWN_NAME = new Set([2304, 2552, 2582, 2593, 18004]);

interface Sample {
  readonly page: string;
  readonly path: string;
  /** Padded, so that its line numbers are the page's. */
  code: string;
}

const { options, fileNames } = ts.parseJsonConfigFileContent(
  {
    extends: './test/tsconfig.json',
    compilerOptions: {
      lib: ['es2023'],
      noImplicitAny: true,
      isolatedModules: false,
      moduleDetection: 'force',
    },
    include: ['apps'],
    exclude: ['**/*spec.ts'],
  },
  ts.sys,
  resolve(),
);

const pages = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)];
const samples = pages.filter((page) => page.endsWith('.md')).flatMap(samplesOf);
const index = { path: resolve('docs/index.ts'), code: PACKAGES.map((name) => `import '${name}';`).join('') };

const draft = compile();
for (const sample of samples) sample.code += importsFor(sample, draft);
const program = compile(draft);
const faults = samples.flatMap((sample) => diagnose(sample, program).map((fault) => describe(sample, fault)));

console.log(faults.length > 0 ? faults.join('\n') : `All ${samples.length} samples compile.`);
process.exitCode = faults.length > 0 || samples.length === 0 ? 1 : 0;

function samplesOf(page: string): Sample[] {
  const text = readFileSync(page, 'utf8');
  const blank = (part: string) => part.replace(/[^\n]/g, '');
  return [...text.matchAll(SAMPLE)].map(({ 1: given = '', 2: code = '', indices }, number) => {
    const above = blank(text.slice(0, indices?.[2]?.[0]));
    return {
      page,
      path: resolve(`${page}.${number}.ts`),
      code: `${given.replaceAll('\n', ' ')};${above}${code.replace(RELATIVE_IMPORT, blank)}`,
    };
  });
}

function compile(earlier?: ts.Program): ts.Program {
  const inMemory = new Map([index, ...samples].map(({ path, code }) => [path, code]));
  const host = ts.createCompilerHost(options);
  const parse = host.getSourceFile.bind(host);
  host.fileExists = (path) => inMemory.has(path) || ts.sys.fileExists(path);
  host.readFile = (path) => inMemory.get(path) ?? ts.sys.readFile(path);
  host.getSourceFile = (path, ...rest) =>
    (!inMemory.has(path) && earlier?.getSourceFile(path)) || parse(path, ...rest);
  return ts.createProgram([...inMemory.keys(), ...fileNames], options, host);
}

function diagnose({ path }: Sample, compiled: ts.Program): ts.Diagnostic[] {
  const file = compiled.getSourceFile(path);
  return [...compiled.getSyntacticDiagnostics(file), ...compiled.getSemanticDiagnostics(file)];
}

function importsFor(sample: Sample, compiled: ts.Program): string {
  const checker = compiled.getTypeChecker();
  const above = samples.slice(0, samples.indexOf(sample)).filter(({ page }) => page === sample.page);
  const ofFile = (path: string) => ({
    from: path.replace(/\.ts$/, '.js'),
    node: compiled.getSourceFile(path),
  });
  const packages = compiled.getSourceFile(index.path)?.statements.filter(ts.isImportDeclaration) ?? [];
  const modules = [
    ...above.toReversed().map(({ path }) => ofFile(path)),
    ...packages.map(({ moduleSpecifier: node }, at) => ({ from: PACKAGES[at], node })),
    ...fileNames.map(ofFile),
  ];
  const exports = (node: ts.Node | undefined, name: string) => {
    const module = node && checker.getSymbolAtLocation(node);
    return module && checker.tryGetMemberInModuleExports(name, module);
  };

  const unknown = diagnose(sample, compiled)
    .filter(({ code }) => UNKNOWN_NAME.has(code))
    .map(({ start = 0, length = 0 }) => sample.code.slice(start, start + length));
  return [...new Set(unknown)]
    .map((name) => {
      const source = modules.find(({ node }) => exports(node, name));
      return source ? `import { ${name} } from '${source.from}';\n` : '';
    })
    .join('');
}

function describe({ page, code }: Sample, { start, messageText }: ts.Diagnostic): string {
  const line = code.slice(0, start).split('\n').length;
  return `${page}:${line}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
}

/** An application as `nest new` of one version sets it up. Each part replaces that of examples/profiles. */
export interface Setup {
  readonly manifest: object;
  readonly compilerOptions?: object;
  readonly dependencies: Record<string, string>;
}

const nest = (version: string) =>
  Object.fromEntries(
    ['common', 'core', 'platform-express', 'platform-fastify', 'terminus', 'testing', 'typeorm'].map(
      (name) => [`@nestjs/${name}`, version],
    ),
  );

const underJest = {
  type: 'commonjs',
  scripts: { build: 'tsc', sql: 'nestjs-preheat sql dist/data-source.js dist/*/*.cache.js', test: 'jest' },
  devDependencies: { '@types/node': '^20.3.1', 'ts-jest': '^29.1.0', typescript: '^5.1.3' },
  jest: {
    moduleFileExtensions: ['js', 'json', 'ts'],
    rootDir: 'src',
    testRegex: '.*\\.spec\\.ts$',
    transform: { '^.+\\.(t|j)s$': 'ts-jest' },
    testEnvironment: 'node',
  },
};

const decorated = {
  declaration: true,
  emitDecoratorMetadata: true,
  experimentalDecorators: true,
  allowSyntheticDefaultImports: true,
  outDir: './dist',
  skipLibCheck: true,
};

export const SETUPS: Record<string, Setup> = {
  // The lowest version of each peer that the library accepts.
  'Nest 10, TypeORM 0.3, CommonJS with node10 resolution, Jest 29': {
    manifest: underJest,
    compilerOptions: { ...decorated, module: 'commonjs', target: 'ES2021', baseUrl: './' },
    dependencies: {
      ...nest('10.0.0'),
      // The fast lane needs Fastify 4.26.
      '@nestjs/platform-fastify': '^10.4.0',
      '@nestjs/schedule': '3.0.0',
      '@types/jest': '^29.5.2',
      jest: '^29.5.0',
      pg: '8.11.0',
      'reflect-metadata': '0.1.13',
      rxjs: '7.2.0',
      typeorm: '0.3.17',
    },
  },
  'Nest 11, TypeORM 0.3, CommonJS with node16 resolution, Jest 30': {
    manifest: underJest,
    compilerOptions: {
      ...decorated,
      module: 'node16',
      target: 'ES2023',
      isolatedModules: true,
      strictNullChecks: true,
    },
    dependencies: {
      ...nest('^11.0.0'),
      '@nestjs/schedule': '^6.0.0',
      '@types/jest': '^30.0.0',
      jest: '^30.0.0',
      typeorm: '^0.3.27',
    },
  },
  'Nest 12, TypeORM 1, ES modules, Vitest': {
    manifest: {},
    dependencies: { ...nest('^12.0.0'), '@nestjs/schedule': '^12.0.0' },
  },
};

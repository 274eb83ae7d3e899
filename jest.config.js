// Fastify requires these ES modules, which Node allows and Jest does not.
const REQUIRED_ES_MODULES = ['path-to-regexp', 'cookie', 'content-disposition'].join('|');

const typescript = {
  target: 'es2023',
  parser: { syntax: 'typescript', decorators: true },
  transform: { legacyDecorator: true, decoratorMetadata: true },
  keepClassNames: true,
};

/** @type {import('jest').Config} */
export default {
  roots: ['<rootDir>'],
  modulePathIgnorePatterns: ['<rootDir>/(dist|libs/preheat/dist|bench|examples)/'],
  testMatch: ['**/*.(spec|e2e-spec|test).ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: {
    '\\.ts$': ['@swc/jest', { jsc: typescript }],
    [`node_modules/(${REQUIRED_ES_MODULES})/.+\\.js$`]: ['@swc/jest', { module: { type: 'commonjs' } }],
  },
  transformIgnorePatterns: [`node_modules/(?!(.*node_modules/)?(${REQUIRED_ES_MODULES})/)`],
  moduleNameMapper: {
    '^nestjs-preheat$': '<rootDir>/libs/preheat/src/index.ts',
    '^nestjs-preheat/testing$': '<rootDir>/libs/preheat/src/testing/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  setupFiles: ['reflect-metadata'],
  globalSetup: '<rootDir>/test/support/jest-setup.js',
  globalTeardown: '<rootDir>/test/support/jest-teardown.js',
  // The tests spend much of their time waiting for servers.
  maxWorkers: 3,
  testTimeout: 60_000,
};

const LIBRARY = '^libs/preheat/src';

/** The library's folders, top to bottom. Imports point down this list and never back. */
const LAYERS = [
  ['testing'],
  ['operations'],
  ['refresh'],
  ['warmup'],
  ['methods'],
  ['queries'],
  ['dependencies'],
  ['http', 'nest'],
  ['cache', 'tables', 'typeorm'],
  ['guards', 'context'],
  ['freshness'],
  ['postgres', 'stores'],
  ['time'],
];

const layerRules = LAYERS.slice(1).map((folders, index) => {
  const above = LAYERS.slice(0, index + 1).flat();
  return {
    name: `${folders.join('-')}-imports-only-downwards`,
    from: { path: `${LIBRARY}/(${folders.join('|')})/` },
    to: { path: `${LIBRARY}/(${above.join('|')})/` },
  };
});

const rules = [
  ...layerRules,
  { name: 'no-cycles', from: {}, to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } } },
  {
    name: 'no-cycles-of-types-in-the-core',
    from: { path: `${LIBRARY}/(cache|guards|stores)/` },
    to: { circular: true },
  },
  { name: 'library-stands-alone', from: { path: LIBRARY }, to: { path: '^(apps|migrations|test)/' } },
  {
    name: 'service-imports-the-library-by-its-package-name',
    from: { path: '^(apps|migrations)/' },
    to: { path: LIBRARY },
  },
  {
    name: 'no-development-package-in-the-product',
    from: { pathNot: `${LIBRARY}/(zod|cron)\\.ts$` },
    to: { dependencyTypes: ['npm-dev', 'npm-no-pkg'], dependencyTypesNot: ['type-only', 'npm-peer'] },
  },
];

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    exclude: '^(libs/preheat/)?dist/|spec\\.ts$',
    doNotFollow: 'node_modules',
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default'],
    },
  },
};

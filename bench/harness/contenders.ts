export const PEERS = ['layered-loader', 'cache-manager', 'bentocache'] as const;
export const CACHES = ['preheat', ...PEERS] as const;
/** Not rivals: they show how fast a hit can be at all. */
export const CEILINGS = ['bare', 'nginx'] as const;
export const CONTENDERS = [...CACHES, 'no-cache', ...CEILINGS] as const;

export type Contender = (typeof CONTENDERS)[number];

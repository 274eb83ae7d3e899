import type { Adapter } from '../peer-cache.js';

export const open: Adapter = ({ source }) => ({
  get: (key) => source.one(key),
  getMany: async (keys) => [...(await source.many(keys)).values()],
  invalidate: () => Promise.resolve(),
});

import { expect, it } from '@jest/globals';
import { temporaryFolder } from '../../../../../test/support/folders.js';
import { isLocked, lockFolder } from './folder-lock.js';

it('never gives a folder to two contenders that ask at once', async () => {
  const folder = temporaryFolder();

  const locks = await Promise.all([lockFolder(folder), lockFolder(folder), lockFolder(folder)]);

  const held = locks.filter((unlock) => unlock !== undefined);
  expect(held.length).toBeLessThanOrEqual(1);
  for (const unlock of held) unlock();
});

it('refuses a held folder until it is unlocked', async () => {
  const folder = temporaryFolder();
  const unlock = await lockFolder(folder);
  expect(await lockFolder(folder)).toBeUndefined();

  unlock?.();

  expect(await isLocked(folder)).toBe(false);
});

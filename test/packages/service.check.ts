import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { installPackage, pack, PROJECT_ROOT, run, startService, temporaryFolder } from '../support/index.js';

/** A repository of the files as they are now, committed or not. */
async function gitUrl(): Promise<string> {
  const folder = temporaryFolder();
  const git = (...args: string[]) =>
    run(PROJECT_ROOT, 'git', `--git-dir=${folder}`, '--work-tree=.', ...args);
  await run(folder, 'git', 'init', '--bare');
  await git('add', '--all');
  await git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message=All files');
  return `git+file://${folder}`;
}

it.each([
  ['`npm pack`', () => pack('service')],
  ['a git URL', gitUrl],
])('installed from %s, the service is run by npx and serves the sample catalog', async (_, source) => {
  const { version } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));
  const cwd = await installPackage(await source());

  expect((await run(cwd, 'npx', '--no', '--', 'preheat', '--version')).trim()).toBe(version);
  const service = await startService({ cwd, bin: join(cwd, 'node_modules/.bin/preheat') });
  for (const path of ['/', '/products/1', '/p/1', '/docs', '/admin']) {
    expect([path, (await service.fetch(path)).status]).toEqual([path, 200]);
  }
  expect(await service.stop()).toBe(0);
});

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { installPackage, PROJECT_ROOT, startService } from '../support/index.js';

describe('installed from `npm pack` in an empty folder', () => {
  let cwd: string;

  beforeAll(async () => {
    cwd = await installPackage();
  }, 180_000);

  it('is run by npx', () => {
    const { version } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));

    expect(
      execFileSync('npx', ['--no', '--', 'preheat', '--version'], { cwd, encoding: 'utf8' }).trim(),
    ).toBe(version);
  });

  it('serves the sample catalog, with its pages', async () => {
    const service = await startService({ cwd, bin: join(cwd, 'node_modules/.bin/preheat') });

    for (const path of ['/', '/products/1', '/p/1', '/docs']) {
      expect([path, (await service.fetch(path)).status]).toEqual([path, 200]);
    }
    expect(await service.stop()).toBe(0);
  });

  it('gives the library to import', () => {
    const script = `
      import { PreheatModule } from 'nestjs-preheat';
      import { ManualClock } from 'nestjs-preheat/testing';
      console.log(PreheatModule.name, ManualClock.name);`;

    const output = execFileSync(process.execPath, ['--input-type=module', '--eval', script], {
      cwd,
      encoding: 'utf8',
    });

    expect(output.trim()).toBe('PreheatModule ManualClock');
  });
});

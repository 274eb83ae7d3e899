import { Command } from 'commander';
import { restartWithNodeSettings } from '../server/node-settings.js';
import { type ImportFlags, importFlags } from './import-flags.js';

export const serveCommand = new Command('serve')
  .description('run the service, on the embedded database unless DATABASE_URL is set')
  .argument('[file]', 'a product file to import first, unless it is unchanged; the options below apply to it')
  .action(async (file: string | undefined, flags: ImportFlags) => {
    restartWithNodeSettings();
    await import('../server/one-core.js');
    await import('../server/small-heap.js');
    const { loadConfig } = await import('../config.js');
    const config = loadConfig();
    const { serve } = await import('../server/serve.js');
    if (file === undefined) {
      if (Object.keys(flags).length > 0) throw new Error('The options of an import need a file to import.');
      return serve(config);
    }
    await serve(config, {
      prepare: async ({ dataSource }) => {
        const { importIfNew } = await import('./import-file.js');
        await importIfNew(dataSource, file, flags);
      },
    });
  });

for (const flag of importFlags()) serveCommand.addOption(flag);

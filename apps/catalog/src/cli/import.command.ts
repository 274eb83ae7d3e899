import { Command } from 'commander';
import { type ImportFlags, importFlags } from './import-flags.js';

export const importCommand = new Command('import')
  .description('load a shop export or a table of names and prices, or update prices and stock by SKU')
  .argument('<file>', 'CSV, TSV, xlsx, JSON Lines or a Google Merchant feed in XML')
  .option('--dry-run', 'report what would change, and change nothing')
  .action(async (file: string, flags: ImportFlags) => {
    const { importFile } = await import('./import-file.js');
    await importFile(file, flags);
  });

for (const flag of importFlags()) importCommand.addOption(flag);

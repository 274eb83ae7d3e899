import { Command } from 'commander';
import type { WarmFlags } from './warm.js';

export const warmCommand = new Command('warm')
  .description('warm products for a sale on a running service, and show the progress')
  .argument('[file]', 'product ids: a plain list, or a CSV, TSV, xlsx or JSON Lines table with an id column')
  .option('--ids <id...>', 'these products, separated by commas or spaces')
  .option('--category <id>', 'the products of a category, and of those under it')
  .option('--shop <id>', 'the products of a shop')
  .option('--top <count>', 'the products that rank highest')
  .option('--column <header>', 'the column of the file that has the ids')
  .option('--rate <count>', 'products a second (default: 5000)')
  .option('--start-at <time>', 'with a UTC offset, such as 2030-11-29T08:30+01:00 (default: now)')
  .option('--keep-until <time>', 'with a UTC offset (default: 12 hours after the start)')
  .option('--no-wait', 'end once the job is stored')
  .option('--watch <job>', 'show the progress of an earlier job')
  .option('--cancel <job>', 'cancel a job, and stop keeping its products')
  .option('--url <url>', 'the service (default: the embedded one in this folder, or else HOST and PORT)')
  .action(async (file: string | undefined, flags: WarmFlags) => {
    const { warm } = await import('./warm.js');
    await warm(file, flags);
  });

import { createRequire } from 'node:module';
import { Command } from 'commander';
import { doctorCommand } from './doctor.command.js';
import { importCommand } from './import.command.js';
import { migrateCommand } from './migrate.command.js';
import { serveCommand } from './serve.command.js';
import { warmCommand } from './warm.command.js';

const { version } = createRequire(import.meta.url)('preheat-catalog/package.json') as { version: string };

/** Each command imports what it needs when it runs, so that `--help` is instant and the port opens early. */
export const program = new Command('preheat')
  .description('A product catalog, served from a warm and always fresh cache.')
  .version(version)
  .showHelpAfterError('Run `preheat --help` to see the commands.')
  .addCommand(serveCommand)
  .addCommand(importCommand)
  .addCommand(warmCommand)
  .addCommand(doctorCommand)
  .addCommand(migrateCommand);

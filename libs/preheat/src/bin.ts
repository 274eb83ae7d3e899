#!/usr/bin/env node
import { parseArgs } from 'node:util';
import { messageOf } from './errors.js';
import { preheatSqlOf } from './nest/migration.js';
import { runDoctor } from './operations/doctor/doctor-command.js';

const USAGE = `Usage: nestjs-preheat sql [files...] [--tables a,b] [--down] [--keep-replaced]

Prints the SQL that installs the triggers, for any migration tool. It connects to nothing.

  files            compiled modules that export your caches, and your DataSource if you have one
  --tables         tables that cached methods read, as in articles,billing.invoices
  --down           print the SQL that removes them
  --keep-replaced  keep what the caches watched before, for a release that is still running

Examples:
  nestjs-preheat sql --tables articles,users,tags
  nestjs-preheat sql dist/data-source.js dist/*/*.cache.js

To check a deployment, see nestjs-preheat doctor --help.
`;

async function run(): Promise<string> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      tables: { type: 'string', multiple: true, default: [] },
      down: { type: 'boolean' },
      'keep-replaced': { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const [command, ...files] = positionals;
  const tables = values.tables.flatMap((list) => list.split(',')).map((name) => name.trim());
  if (values.help) return USAGE;
  if (command !== 'sql' || files.length + tables.length === 0) throw new Error(USAGE);

  const sql = await preheatSqlOf(files, {
    tables: tables.filter(Boolean),
    keepReplaced: values['keep-replaced'],
  });
  return values.down ? sql.down : sql.up;
}

try {
  if (process.argv[2] === 'doctor') await runDoctor(process.argv.slice(3));
  else process.stdout.write(await run());
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

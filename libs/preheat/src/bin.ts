#!/usr/bin/env node
import { parseArgs } from 'node:util';
import { messageOf } from './errors.js';
import { preheatSql, preheatSqlOf } from './nest/migration.js';
import { runDoctor } from './operations/doctor/doctor-command.js';

const USAGE = `Usage: nestjs-preheat sql [files...] [--tables a,b] [--down] [--keep-replaced]
       nestjs-preheat sql --all [--except a,b] [--down]

Prints the SQL that installs the triggers, for any migration tool. It connects to nothing.

  files            compiled modules that export your caches, and your DataSource if you have one
  --tables         tables that cached methods read, as in articles,billing.invoices
  --all            every table that the role which runs the SQL owns
  --except         with --all, the tables that are to have no trigger
  --down           print the SQL that removes them
  --keep-replaced  keep what the caches watched before, for a release that is still running

Examples:
  nestjs-preheat sql --all --except audit_log
  nestjs-preheat sql --tables articles,users,tags
  nestjs-preheat sql dist/data-source.js dist/*/*.cache.js

To check a deployment, see nestjs-preheat doctor --help.
`;

const namesIn = (lists: string[]) =>
  lists.flatMap((list) => list.split(',').map((name) => name.trim())).filter(Boolean);

async function run(): Promise<string> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      tables: { type: 'string', multiple: true, default: [] },
      all: { type: 'boolean' },
      except: { type: 'string', multiple: true, default: [] },
      down: { type: 'boolean' },
      'keep-replaced': { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const [command, ...files] = positionals;
  const [tables, except] = [namesIn(values.tables), namesIn(values.except)];
  const namesSome = files.length + tables.length > 0;
  if (values.help) return USAGE;
  if (command !== 'sql' || !(namesSome || values.all)) throw new Error(USAGE);
  if (values.all && namesSome)
    throw new Error(
      '--all takes no files or --tables. Print the SQL for your cache classes with a second command.',
    );
  if (except.length > 0 && !values.all) throw new Error('--except goes only with --all.');

  const keepReplaced = values['keep-replaced'];
  const sql = values.all
    ? preheatSql('all', { except, keepReplaced })
    : await preheatSqlOf(files, { tables, keepReplaced });
  return values.down ? sql.down : sql.up;
}

try {
  if (process.argv[2] === 'doctor') await runDoctor(process.argv.slice(3));
  else process.stdout.write(await run());
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

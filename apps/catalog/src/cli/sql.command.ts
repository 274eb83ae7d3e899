import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { describeError } from '../describe-error.js';

export const sqlCommand = new Command('sql')
  .description("print the trigger SQL for your own application's caches; it connects to nothing")
  .argument('<files...>', 'compiled modules that export your DataSource and your cache classes')
  .option('--down', 'print the SQL that removes them')
  .option('--keep-replaced', 'leave the triggers of an earlier release in place')
  .addHelpText('after', '\nExample:\n  preheat sql dist/data-source.js dist/*/*.cache.js')
  .action(async (files: string[], { down, keepReplaced }: { down?: boolean; keepReplaced?: boolean }) => {
    const { preheatSqlOf } = await import('nestjs-preheat');
    const modules: object[] = [];
    for (const file of files) modules.push(...(await exportsOf(file)));

    const sql = await preheatSqlOf(modules, { keepReplaced });
    process.stdout.write(down ? sql.down : sql.up);
  });

async function exportsOf(file: string): Promise<object[]> {
  try {
    const module = (await import(pathToFileURL(file).href)) as { default?: object };
    // Seen from here, the exports of a CommonJS module are its default export.
    return [module, module.default ?? {}];
  } catch (error) {
    const fix = 'Build the application, and name its compiled .js files.';
    throw new Error(`Cannot load ${file}. ${fix} (${describeError(error)})`);
  }
}

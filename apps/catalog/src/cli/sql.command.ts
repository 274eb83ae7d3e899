import { Command } from 'commander';

export const sqlCommand = new Command('sql')
  .description("print the trigger SQL for your own application's caches; it connects to nothing")
  .argument('<files...>', 'compiled modules that export your DataSource and your cache classes')
  .option('--down', 'print the SQL that removes them')
  .option('--keep-replaced', 'leave the triggers of an earlier release in place')
  .addHelpText('after', '\nExample:\n  preheat sql dist/data-source.js dist/*/*.cache.js')
  .action(async (files: string[], { down, keepReplaced }: { down?: boolean; keepReplaced?: boolean }) => {
    const { preheatSqlOf } = await import('nestjs-preheat');
    const sql = await preheatSqlOf(files, { keepReplaced });
    process.stdout.write(down ? sql.down : sql.up);
  });

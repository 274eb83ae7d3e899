import { Command } from 'commander';

export const migrateCommand = new Command('migrate')
  .description('apply pending migrations and exit')
  .action(async () => {
    const { loadDatabaseConfig } = await import('../config.js');
    const { openDatabase } = await import('../database/open-database.js');

    const database = await openDatabase(loadDatabaseConfig());
    await database.close();
    const { applied } = database;
    console.log(applied.length > 0 ? `Applied ${applied.join(', ')}.` : 'The database is up to date.');
  });

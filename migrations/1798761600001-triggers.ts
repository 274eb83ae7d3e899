import { preheatMigration } from 'nestjs-preheat';

/** The change log. The triggers come last, once the tables have all their columns. */
export class Triggers1798761600001 extends preheatMigration([]) {}

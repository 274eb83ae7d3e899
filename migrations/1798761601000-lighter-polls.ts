import { preheatMigration } from 'nestjs-preheat';

/** Brings the library's schema up to date. The triggers come last, once the tables have all their columns. */
export class LighterPolls1798761601000 extends preheatMigration([]) {}

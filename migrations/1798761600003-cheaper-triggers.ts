import { preheatMigration } from 'nestjs-preheat';

/** Databases of the first release have run this, and need it to be here to undo it. */
export class CheaperTriggers1798761600003 extends preheatMigration([]) {}

import { preheatMigration } from 'nestjs-preheat';

/** Removes the triggers of a cache that is gone. Those of today's caches come last, once the tables have all their columns. */
export class OneTriggerATable1798761600900 extends preheatMigration([], { retired: ['category-listing'] }) {}

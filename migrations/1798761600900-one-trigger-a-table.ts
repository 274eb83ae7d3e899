import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** Replaces the trigger of each watch by one for each table, which also knows the columns added since. */
export class OneTriggerATable1798761600900 extends preheatMigration(caches, {
  retired: ['category-listing'],
}) {}

import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** The change log, and the triggers that write to it. */
export class Triggers1798761600001 extends preheatMigration(caches) {}

import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** Gives the triggers the library's current functions, which cost writers less. */
export class CheaperTriggers1798761600003 extends preheatMigration(caches) {}

import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** Lists and searches now depend on more columns and tables. */
export class ListWatches1798761601251 extends preheatMigration(caches) {}

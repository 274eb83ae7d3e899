import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** Brings the library's schema and triggers up to date. */
export class LighterPolls1798761601000 extends preheatMigration(caches) {}

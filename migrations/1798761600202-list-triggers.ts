import { preheatMigration } from 'nestjs-preheat';
import { caches } from '../apps/catalog/src/caches.js';

/** Watches the columns that searches, orders and filters depend on. */
export class ListTriggers1798761600202 extends preheatMigration(caches, { keepReplaced: true }) {}

import { Catalog1798761600000 } from './1798761600000-catalog.js';

export const migrations = [Catalog1798761600000];

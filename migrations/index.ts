import { Catalog1798761600000 } from './1798761600000-catalog.js';
import { Triggers1798761600001 } from './1798761600001-triggers.js';

export const migrations = [Catalog1798761600000, Triggers1798761600001];

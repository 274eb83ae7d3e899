import { Catalog1798761600000 } from './1798761600000-catalog.js';
import { Triggers1798761600001 } from './1798761600001-triggers.js';
import { CategoryIndex1798761600002 } from './1798761600002-category-index.js';
import { CheaperTriggers1798761600003 } from './1798761600003-cheaper-triggers.js';

export const migrations = [
  Catalog1798761600000,
  Triggers1798761600001,
  CategoryIndex1798761600002,
  CheaperTriggers1798761600003,
];

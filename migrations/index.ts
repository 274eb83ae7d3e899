import { Catalog1798761600000 } from './1798761600000-catalog.js';
import { Triggers1798761600001 } from './1798761600001-triggers.js';
import { CategoryIndex1798761600002 } from './1798761600002-category-index.js';
import { CheaperTriggers1798761600003 } from './1798761600003-cheaper-triggers.js';
import { SalesAndStock1798761600100 } from './1798761600100-sales-and-stock.js';
import { IndexedIdCheck1798761600101 } from './1798761600101-indexed-id-check.js';
import { FollowVariants1798761600102 } from './1798761600102-follow-variants.js';
import { SkuAndSaleIndexes1798761600103 } from './1798761600103-sku-and-sale-indexes.js';
import { Listings1798761600200 } from './1798761600200-listings.js';
import { FillListings1798761600201 } from './1798761600201-fill-listings.js';
import { ImportRecords1798761600300 } from './1798761600300-import-records.js';
import { OneTriggerATable1798761600900 } from './1798761600900-one-trigger-a-table.js';
import { CoveringIndexes1798761600910 } from './1798761600910-covering-indexes.js';
import { CheaperListings1798761600911 } from './1798761600911-cheaper-listings.js';
import { CoveringLookUps1798761600912 } from './1798761600912-covering-look-ups.js';
import { LighterPolls1798761601000 } from './1798761601000-lighter-polls.js';
import { RestorableRoutines1798761601001 } from './1798761601001-restorable-routines.js';
import { PlacementAndTags1798761601100 } from './1798761601100-placement-and-tags.js';
import { FillOptions1798761601200 } from './1798761601200-fill-options.js';
import { OffersAndSearch1798761601250 } from './1798761601250-offers-and-search.js';
import { ListWatches1798761601251 } from './1798761601251-list-watches.js';

export const migrations = [
  Catalog1798761600000,
  Triggers1798761600001,
  CategoryIndex1798761600002,
  CheaperTriggers1798761600003,
  SalesAndStock1798761600100,
  IndexedIdCheck1798761600101,
  FollowVariants1798761600102,
  SkuAndSaleIndexes1798761600103,
  Listings1798761600200,
  FillListings1798761600201,
  ImportRecords1798761600300,
  OneTriggerATable1798761600900,
  CoveringIndexes1798761600910,
  CheaperListings1798761600911,
  CoveringLookUps1798761600912,
  LighterPolls1798761601000,
  RestorableRoutines1798761601001,
  PlacementAndTags1798761601100,
  FillOptions1798761601200,
  OffersAndSearch1798761601250,
  ListWatches1798761601251,
];

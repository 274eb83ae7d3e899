import type { Scenario } from '../harness/lab.js';
import { absentIds } from './absent-ids.js';
import { bulkChange } from './bulk-change.js';
import { blog } from './blog.js';
import { churn } from './churn.js';
import { coldStart } from './cold-start.js';
import { deepReviews } from './deep-reviews.js';
import { hitRatio } from './hit-ratio.js';
import { hits } from './hits.js';
import { importing, importingMillion } from './import.js';
import { exactPolls, largeSchemas } from './large-schemas.js';
import { libraryGet } from './library-get.js';
import { lists } from './lists.js';
import { massExpiry } from './mass-expiry.js';
import { memory } from './memory.js';
import { misses } from './misses.js';
import { polls } from './polls.js';
import { offTheLane } from './off-the-lane.js';
import { postgresOutage } from './postgres-outage.js';
import { queries } from './queries.js';
import { races } from './races.js';
import { rareReads } from './rare-reads.js';
import { redisHits } from './redis-hits.js';
import { redisOutage } from './redis-outage.js';
import { restart } from './restart.js';
import { routes } from './routes.js';
import { search, searchMillion } from './search.js';
import { shopChanges } from './shop-changes.js';
import { slowClients } from './slow-clients.js';
import { slowPolls } from './slow-polls.js';
import { stampede } from './stampede.js';
import { startUp } from './start-up.js';
import { stock } from './stock.js';
import { survey } from './survey.js';
import { timedSale } from './timed-sale.js';
import { vendure } from './vendure.js';
import { warmRedis } from './warm-redis.js';
import { warmUp } from './warm-up.js';
import { warmUpLatency } from './warm-up-latency.js';
import { writes } from './writes.js';

export const SCENARIOS: Record<string, Scenario> = {
  hits,
  misses,
  'redis-hits': redisHits,
  'library-get': libraryGet,
  queries,
  vendure,
  blog,
  routes,
  'off-the-lane': offTheLane,
  stampede,
  'absent-ids': absentIds,
  'cold-start': coldStart,
  'redis-outage': redisOutage,
  'postgres-outage': postgresOutage,
  'mass-expiry': massExpiry,
  races,
  'warm-up': warmUp,
  'warm-redis': warmRedis,
  'warm-up-latency': warmUpLatency,
  restart,
  'hit-ratio': hitRatio,
  writes,
  churn,
  'bulk-change': bulkChange,
  'rare-reads': rareReads,
  polls,
  'exact-polls': exactPolls,
  'large-schemas': largeSchemas,
  'slow-polls': slowPolls,
  'shop-changes': shopChanges,
  'deep-reviews': deepReviews,
  'timed-sale': timedSale,
  stock,
  lists,
  search,
  'search-million': searchMillion,
  'start-up': startUp,
  memory,
  'slow-clients': slowClients,
  survey,
  import: importing,
  'import-million': importingMillion,
};

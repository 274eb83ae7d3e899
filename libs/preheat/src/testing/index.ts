export { ManualClock } from './manual-clock.js';
export { MemoryChangeLog, type RowChange } from './memory-change-log.js';
export { PreheatTestingModule, type PreheatTestingOptions } from './preheat-testing.module.js';
export { TestTables } from './test-tables.js';
export { expectNoStatements } from './expect-no-statements.js';

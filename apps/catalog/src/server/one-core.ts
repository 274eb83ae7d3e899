// V8 collects garbage on threads of its own. On one core they take it from the thread that answers, for up to
// a quarter of a second at a time. That thread alone does it in short steps.
import { availableParallelism } from 'node:os';
import { setFlagsFromString } from 'node:v8';

/** From Node 22, those steps come so seldom that hundreds of megabytes of garbage pile up between them. */
const marksQuicklyAlone = Number.parseInt(process.versions.node) < 22;

if (availableParallelism() === 1) {
  setFlagsFromString('--no-parallel-scavenge');
  if (marksQuicklyAlone) setFlagsFromString('--no-concurrent-marking');
}

import { setFlagsFromString } from 'node:v8';

// V8 sizes its heap by the machine's memory, and would let garbage pile up to several times the cache's cap.
setFlagsFromString('--heap-growing-percent=20');
// After a slow spell V8 would take a request's objects for long-lived, and from then on make them in the old generation.
setFlagsFromString('--no-allocation-site-pretenuring');

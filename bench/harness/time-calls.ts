import { setImmediate as yieldToIo } from 'node:timers/promises';

export interface CallRequest {
  ids: string[];
  seconds: number;
}

export interface Timing {
  nanoseconds: number;
}

/** The mean time of an awaited call, over the ids in turn, after one untimed pass has cached them. */
export async function timeCalls(
  call: (id: string, all: string[]) => unknown,
  { ids, seconds }: CallRequest,
): Promise<Timing> {
  await Promise.all([...new Set(ids)].map(async (id) => await call(id, ids)));

  const start = performance.now();
  let calls = 0;
  // Bursts grow to a millisecond: the clock is seldom read, and timers and sockets still get their turns.
  for (let burst = 1, now = start; now - start < seconds * 1_000; now = performance.now()) {
    for (const end = calls + burst; calls < end; calls++) await call(ids[calls % ids.length] as string, ids);
    if (performance.now() - now < 1) burst *= 2;
    await yieldToIo();
  }
  return { nanoseconds: ((performance.now() - start) * 1e6) / calls };
}

import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { constants, createGzip } from 'node:zlib';

/** Short writes show whether a slow client is still reading. */
const SLICE = 64 * 1024;

let lastTurn: Promise<unknown> = Promise.resolve();

/** All long bodies together get one slice for each turn of the event loop, so no number of them holds a hit up. */
export function inTurn(work?: () => Promise<unknown>): Promise<unknown> {
  return (lastTurn = lastTurn.then(() => nextTurn()).then(work));
}

/** Sends a body from its parts, as fast as its client reads. */
export function streamOf(chunks: readonly Buffer[], needsGzip: boolean): Readable {
  return Readable.from((needsGzip ? gzipped : plain)(slicesOf(chunks)), { objectMode: false });
}

async function* plain(slices: Iterable<Buffer>): AsyncGenerator<Buffer> {
  for (const slice of slices) {
    await inTurn();
    yield slice;
  }
}

async function* gzipped(slices: Iterable<Buffer>): AsyncGenerator<Buffer> {
  const output: Buffer[] = [];
  const gzip = createGzip({ level: constants.Z_BEST_SPEED }).on('data', (bytes: Buffer) =>
    output.push(bytes),
  );
  try {
    for (const slice of slices) {
      await inTurn(() => new Promise((done) => gzip.write(slice, done)));
      // Even if it is empty, since this is where a client that has left is noticed.
      yield Buffer.concat(output.splice(0));
    }
    await finished(gzip.end());
    yield* output;
  } finally {
    gzip.destroy();
  }
}

/** Cuts long chunks, and gathers short ones. */
function* slicesOf(chunks: readonly Buffer[]): Generator<Buffer> {
  const short: Buffer[] = [];
  let size = 0;
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length;) {
      const piece = chunk.subarray(at, (at += SLICE - size));
      if ((size = (size + piece.length) % SLICE) > 0) short.push(piece);
      else yield short.length === 0 ? piece : Buffer.concat([...short.splice(0), piece]);
    }
  }
  if (size > 0) yield Buffer.concat(short);
}

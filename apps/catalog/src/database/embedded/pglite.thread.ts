import { on } from 'node:events';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { durableOptions } from './durable-options.js';

/** Messages of Postgres's wire protocol, and the connection that they belong to. */
export interface Parcel {
  connection: number;
  messages: Uint8Array[];
}

const TERMINATE = 'X'.charCodeAt(0);

const port = parentPort as MessagePort;
const postgres = await PGlite.create(durableOptions(workerData as string));
let current = 0;
port.postMessage('started');

for await (const [parcel] of on(port, 'message') as AsyncIterable<[Parcel | 'close']>) {
  if (parcel === 'close') break;
  if (parcel.connection > current) await beginSession(parcel.connection);
  if (parcel.connection === current) await answer(parcel);
}
await postgres.close();
process.exit();

/** PGlite has one session, so a new connection would inherit what the last one left open. */
async function beginSession(connection: number): Promise<void> {
  current = connection;
  await postgres.exec('ROLLBACK');
  await postgres.exec('DISCARD ALL');
}

async function answer({ connection, messages }: Parcel): Promise<void> {
  const replies: Uint8Array[] = [];
  for (const message of messages.filter(([type]) => type !== TERMINATE)) {
    // The reply is a view of memory that the next message overwrites.
    await postgres.execProtocolRawStream(message, { onRawData: (reply) => replies.push(reply.slice()) });
  }
  port.postMessage({ connection, messages: replies } satisfies Parcel);
}

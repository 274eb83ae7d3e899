import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { withPort } from './ports.js';

const [QUERY, PARSE, SYNC, READY, IDLE] = Buffer.from('QPSZI');

/**
 * A stand-in for a pooler that balances reads, as hard to see through as Pgpool-II and pgcat together. It passes on
 * the primary's process id, takes no hint, and sends to the standby each SELECT of a table named `items` that is not
 * in a transaction. With `inTransactions`, those go there too.
 */
export async function startReadBalancer(databaseUrl: string, standbyPort: number) {
  const sockets = new Set<Socket>();
  const balancer = { url: '', inTransactions: false, readsOnStandby: 0, stop };

  const server = createServer((client) => {
    const primary = connect(Number(new URL(databaseUrl).port), '127.0.0.1');
    const standby = connect(standbyPort, '127.0.0.1');
    for (const socket of [client, primary, standby]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => [client, primary, standby].map((one) => one.end()));
    }
    let [target, isIdle, isStandbyReady] = [primary, true, false];

    onMessages(primary, (message) => {
      if (message[0] === READY) isIdle = message[5] === IDLE;
      client.write(message);
    });
    onMessages(standby, (message) => {
      if (isStandbyReady) client.write(message);
      isStandbyReady ||= message[0] === READY;
    });
    client.once('data', (startup) => {
      for (const backend of [primary, standby]) backend.write(startup);
      onMessages(client, (message) => {
        if (message[0] === QUERY || message[0] === PARSE) {
          const isRead = /select[^]*\bfrom "?items\b/i.test(message.toString());
          target = isRead && (isIdle || balancer.inTransactions) ? standby : primary;
          if (target === standby) balancer.readsOnStandby++;
        }
        target.write(message);
        if (message[0] === SYNC) target = primary;
      });
    });
  });

  async function stop() {
    for (const socket of sockets) socket.destroy();
    await once(server.close(), 'close');
  }

  await once(server.listen(0, '127.0.0.1'), 'listening');
  balancer.url = withPort(databaseUrl, (server.address() as AddressInfo).port);
  return balancer;
}

function onMessages(socket: Socket, handle: (message: Buffer) => void): void {
  let unread = Buffer.alloc(0);
  socket.on('data', (bytes) => {
    unread = Buffer.concat([unread, bytes]);
    while (unread.length >= 5 && unread.length > unread.readInt32BE(1)) {
      const end = 1 + unread.readInt32BE(1);
      handle(unread.subarray(0, end));
      unread = unread.subarray(end);
    }
  });
}

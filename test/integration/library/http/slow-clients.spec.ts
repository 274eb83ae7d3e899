import { randomBytes } from 'node:crypto';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectHttp2, constants } from 'node:http2';
import { type AddressInfo, connect, isIP, type Socket } from 'node:net';
import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AnswerServer, ReadyBody } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { eventually } from '../../../support/index.js';
import { parsedBy, RawClient, requestFor } from '../../../support/raw-client.js';
import { FRAMEWORKS, type Notes, startNotes } from './notes-app.js';

const MEGABYTE = 1024 * 1024;
const STAGED = '/notes/staged';
const megabytes = (count: number) =>
  ReadyBody.join(Array.from({ length: count }, () => new ReadyBody(Buffer.alloc(MEGABYTE, '1'))));

describe.each(FRAMEWORKS)('on %s', (framework) => {
  let notes: Notes;
  let clock: ManualClock;
  afterEach(() => notes.stop());

  async function start(lane = true) {
    clock = new ManualClock();
    notes = await startNotes(framework, { options: { clock, http: { lane } } });
  }

  const answerWith = (body: ReadyBody) => (notes.notes.next = () => ({ source: 'memory', body }));

  /** Gives the server's side of the connection, once the kernel takes no more of the answers. */
  async function stall(requests: string, body: ReadyBody): Promise<Socket> {
    answerWith(new ReadyBody('1'));
    const accepted = new Promise<Socket>((resolve) => notes.server.once('connection', resolve));
    const client = await notes.connect(STAGED);
    answerWith(body);
    client.socket.pause();
    client.send(requests);
    const socket = await accepted;
    await eventually(() => socket.writableLength > 0);
    return socket;
  }

  const isCutOff = (socket: Socket, after: string) =>
    eventually(() => {
      clock.advance(after);
      return socket.destroyed;
    });

  describe.each([true, false])('with the lane %s', (lane) => {
    it('a client that pipelines and never reads gets no more answers made, and is cut off', async () => {
      await start(lane);

      const socket = await stall(requestFor(STAGED).repeat(50_000), new ReadyBody('1'.repeat(200_000)));
      await isCutOff(socket, '10s');

      expect(notes.notes.calls).toBeLessThan(100);
      expect(parsedBy(notes.server)).toBeLessThan(2_000);
    });

    it('a client that pipelines from the start, and then closes its half, gets every answer in order', async () => {
      await start(lane);
      const client = await RawClient.to(notes.server);
      const lengths = Array.from({ length: 1_600 }, (_, at) => (at % 7) + 1);

      client.socket.end(lengths.map((length) => requestFor(`/notes/echo/${length}`)).join(''));
      await client.until(() => false);

      expect(client.answers.map(({ body }) => Number(JSON.parse(body).params.word))).toEqual(lengths);
    });
  });

  it('unread answers count shared parts once, and past their limit a stalled client gives way', async () => {
    await start();
    const shared = megabytes(40);
    const stalled = [await stall(requestFor(STAGED), shared), await stall(requestFor(STAGED), shared)];
    expect(stalled.map(({ writableLength }) => writableLength < MEGABYTE)).toEqual([true, true]);

    answerWith(megabytes(30));
    const url = `${await notes.app.getUrl()}${STAGED}`;
    const ask = () => fetch(url, { method: 'HEAD' });
    expect((await ask()).status).toBe(503);

    await eventually(async () => {
      clock.advance('1s');
      return (await ask()).status === 200;
    });
    expect(stalled.map(({ destroyed }) => destroyed)).toEqual([true, true]);
  });

  it.each(['identity', 'gzip'])('a long joined body arrives whole as %s', async (encoding) => {
    await start();
    const text = randomBytes(MEGABYTE).toString('hex');
    answerWith(ReadyBody.join(['["', new ReadyBody(text), '","', new ReadyBody(text).slice(-5), '"]']));

    const response = await fetch(`${await notes.app.getUrl()}${STAGED}`, {
      headers: { 'accept-encoding': encoding },
    });

    expect(response.headers.get('content-encoding') ?? 'identity').toBe(encoding);
    expect((await response.text()) === JSON.stringify([text, text.slice(-5)])).toBe(true);
  });
});

it('a client that keeps reading one long write is not taken for stalled', async () => {
  const clock = new ManualClock();
  const notes = await startNotes('Fastify', { options: { clock } });
  const length = 48 * MEGABYTE;
  const server = createServer((_request, response) => response.end(Buffer.alloc(length)));
  notes.app.get(AnswerServer).attach(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = connect((server.address() as AddressInfo).port, '127.0.0.1');
  client.write(requestFor('/', { Connection: 'close' }));

  // It takes a quarter of the answer in each 20 s, and the timeout is 30 s.
  let quarters = 0;
  try {
    for await (const _ of client) {
      if (client.bytesRead < ((quarters + 1) * length) / 4) continue;
      quarters++;
      clock.advance('20s');
    }
  } finally {
    server.close();
    await notes.stop();
  }

  expect(quarters).toBe(4);
});

it('cuts off a stalled HTTP/2 stream, and leaves its connection to the others', async () => {
  const clock = new ManualClock();
  const adapter = () => new FastifyAdapter({ http2: true });
  const { app, notes } = await startNotes('Fastify', { adapter, options: { clock } });
  const session = connectHttp2(await app.getUrl());
  const ask = async () => {
    const stream = session.request({ ':path': STAGED }).on('error', () => {});
    return { stream, status: (await once(stream, 'response'))[0][':status'] };
  };
  notes.next = () => ({ source: 'memory', body: megabytes(40) });
  try {
    const { stream } = await ask();
    expect((await ask()).status).toBe(503);

    await eventually(() => {
      clock.advance('31s');
      return stream.closed;
    });

    expect([stream.rstCode, (await ask()).status]).toEqual([constants.NGHTTP2_CANCEL, 200]);
  } finally {
    session.destroy();
    await app.close();
  }
});

it('limits and speeds up the second server that Fastify opens for localhost', async () => {
  const plainLookup = dns.lookup;
  // Nest's own server gets the first address. A container may have no IPv6, and macOS has no 127.0.0.2.
  const first = process.platform === 'linux' ? '127.0.0.2' : '::1';
  const addresses = [first, '127.0.0.1'].map((address) => ({ address, family: isIP(address) }));
  const lookup = jest.spyOn(dns, 'lookup').mockImplementation(((host, ...rest) => {
    if (host !== 'localhost') return plainLookup(host, ...(rest as [never]));
    const wantsAll = rest[0].all === true;
    setImmediate(() => (wantsAll ? rest.at(-1)(null, addresses) : rest.at(-1)(null, first, isIP(first))));
  }) as never);
  const clock = new ManualClock();
  const notes = await startNotes('Fastify', { host: 'localhost', options: { clock } }).finally(() =>
    lookup.mockRestore(),
  );
  let served;
  const noteSocket = ({ socket }: any) => (served = socket);
  subscribe('http.server.request.start', noteSocket);
  try {
    const client = await notes.connect(STAGED);
    expect(served.server).not.toBe(notes.server);
    const parsed = parsedBy(served.server);
    await client.ask(STAGED);
    expect(parsedBy(served.server)).toBe(parsed);

    notes.notes.next = () => ({ source: 'memory', body: megabytes(30) });
    client.socket.pause();
    client.send(requestFor(STAGED));
    await eventually(() => {
      clock.advance('31s');
      return served.destroyed;
    });
  } finally {
    unsubscribe('http.server.request.start', noteSocket);
    served?.destroy();
    await notes.stop();
  }
});

import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { ReadyBody } from 'nestjs-preheat';
import { parsedBy, answersIn, type RawAnswer, RawClient } from '../../../support/raw-client.js';
import { FRAMEWORKS, type Notes, startNotes } from './notes-app.js';

const RUNS = Number(process.env.LANE_RUNS ?? 250);
const SEED = Number(process.env.LANE_SEED ?? 15);
const ETAG = new ReadyBody('{"text":"x"}').etag;
const SMUGGLED = 'GET /notes/7 HTTP/1.1\r\nHost: a\r\n\r\n';

const often = <T>(usual: T[], odd: T[]) =>
  fc.oneof({ arbitrary: fc.constantFrom(...usual), weight: 9 }, fc.constantFrom(...odd));

const target = often(
  ['/notes/1', '/notes/900', '/notes/0', '/notes/echo/a?a=1&b=2', '/notes/echo/%E9%93%B8?a=1&a=+2&c[d]=%'],
  `/notes/search /notes/%73earch /notes/SEARCH /notes/search/ /notes/x /notes/1/ //notes/1 /notes/% /notes/1;a
   /notes/1#a /notes/echo/echo /notes/echo/a%2Fb /notes/echo/.. /notes/1? /nope * http://a/notes/1`.split(
    /\s+/,
  ),
);
// prettier-ignore
const header = often(
  ['Accept: */*', 'accept-encoding: gzip, br', `If-None-Match: ${ETAG}`, 'Connection: Keep-Alive', 'Origin: http://a'],
  [
    'Connection: close', 'Connection: keep-alive, close', 'Proxy-Connection: close', 'Host: b', 'Host:',
    'Content-Length: 0', 'content-length: 5', 'Content-Length : 5', 'Transfer-Encoding: chunked', 'Expect: x',
    'Accept-Encoding: gzip;q=0', 'Accept-Encoding:gzip', 'Accept-Encoding:  gzip ', 'If-None-Match: *',
    ' folded', 'X: a\nb', 'X: a\rb', 'X: \x00', 'X: \xe9', 'X: \t', ': x', 'No colon', 'X y: z',
    `X: ${'long'.repeat(2_500)}`, `X: ${'long'.repeat(5_000)}`, 'X: y\r\n'.repeat(1_100) + 'Accept-Encoding: gzip',
  ],
);
const bodiless = fc
  .tuple(
    often(['GET', 'GET', 'HEAD'], ['get', 'OPTIONS', '\r\nGET']),
    target,
    often(['HTTP/1.1'], ['HTTP/1.0', 'HTTP/1.2', 'HTTP/1.1 ']),
    often([['Host: a']], [[]]),
    fc.array(header, { maxLength: 3 }),
  )
  .map(([method, path, version, host, headers]) =>
    [`${method} ${path} ${version}`, ...host, ...headers, '\r\n'].join('\r\n'),
  );
const withBody = fc.constantFrom(
  'POST /notes HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 7\r\n\r\n{"a":1}',
  `GET /notes/1 HTTP/1.1\r\nHost: a\r\nContent-Length: ${SMUGGLED.length}\r\n\r\n${SMUGGLED}`,
  `GET /notes/1 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n${SMUGGLED.length.toString(16)}\r\n${SMUGGLED}\r\n0\r\n\r\n`,
  `GET /notes/1 HTTP/1.1\r\nX: ${SMUGGLED}`,
);
const whole = fc.oneof({ arbitrary: bodiless, weight: 7 }, withBody);
const mutated = fc
  .tuple(whole, fc.nat(), fc.nat(1), fc.constantFrom('', ...'\r\n \t:/%?a0\x00\x7f\xff'.split('')))
  .map(([text, place, dropped, added]) => {
    const at = place % text.length;
    return text.slice(0, at) + added + text.slice(at + dropped);
  });
const requests = fc.array(fc.oneof({ arbitrary: whole, weight: 7 }, mutated), { minLength: 1, maxLength: 6 });

/** The first to ask for a note loads it, and no client reads past an answer that closes the connection. */
const comparable = (answers: RawAnswer[]) =>
  answers
    .slice(0, answers.findIndex(({ headers }) => headers.connection === 'close') + 1 || undefined)
    .map(({ headers, ...rest }) => ({ ...rest, ...headers, 'cache-status': 'cache-status' in headers }));

/** Listens on the server's side: one that closes with input unread resets the connection, which loses answers. */
async function converse(server: Server, connect: () => Promise<RawClient>) {
  const [[socket], client] = await Promise.all([once(server, 'connection') as Promise<[Socket]>, connect()]);
  let written = '';
  const write = socket.write.bind(socket) as (...parameters: unknown[]) => boolean;
  socket.write = (data: string | Buffer, ...rest: unknown[]) => {
    if (socket.writable) written += data.toString('latin1');
    return write(data, ...rest);
  };
  const finish = async () => {
    client.socket.end();
    while (!socket.closed) await nextTurn();
  };
  return { client, socket, finish, answers: () => answersIn(written) };
}

describe.each(FRAMEWORKS)('on %s', (framework) => {
  let notes: Notes;
  let plain: Server;
  let newest: { response?: ServerResponse };

  beforeAll(async () => {
    notes = await startNotes(framework);
    const instance = notes.app.getHttpAdapter().getInstance();
    plain = createServer({ keepAliveTimeout: notes.server.keepAliveTimeout }, instance.routing ?? instance)
      .on('connection', () => (newest = {}))
      .on('request', (_, response) => (newest.response = response))
      .listen(0, '127.0.0.1');
    for (const listener of notes.server.listeners('clientError'))
      plain.on('clientError', listener as () => void);
    await once(plain, 'listening');
    const client = await notes.connect('/notes/echo/a');
    for (const path of ['/notes/1', '/notes/echo/a']) await client.ask(path, {}, 'HEAD');
  });

  afterAll(async () => {
    plain.close().closeAllConnections();
    await notes.stop();
  });

  /** A request at a time, since Node drops the answers that it still owes when it refuses a request. */
  async function askPlainNode(stream: string) {
    const { client, socket, answers, finish } = await converse(plain, () => RawClient.to(plain));
    let sent = 0;
    for (const piece of stream.split(/(?<=\r\n\r\n|\})/)) {
      client.send(piece);
      sent += piece.length;
      const isBusy = () =>
        socket.bytesRead < sent || (newest.response?.req.complete && !newest.response.closed);
      while (!socket.destroyed && isBusy()) await nextTurn();
    }
    const count = answers().length;
    await finish();
    return { answers: answers(), count, isRefused: socket.errored !== null };
  }

  it('the lane answers as plain node:http does, and accepts nothing that it refuses', async () => {
    let [answered, parsed] = [0, 0];
    await fc.assert(
      fc.asyncProperty(
        requests,
        fc.array(fc.nat(), { maxLength: 3 }),
        fc.boolean(),
        async (texts, cuts, isApart) => {
          const stream = texts.join('');
          const expected = await askPlainNode(stream);

          const { client, socket, answers, finish } = await converse(notes.server, notes.connect);
          const before = parsedBy(notes.server);
          const seams = isApart ? texts.map((_, at) => texts.slice(0, at).join('').length) : [];
          const places = [0, ...seams, ...cuts.map((cut) => cut % stream.length)].sort((a, b) => a - b);
          for (const [at, place] of places.entries()) {
            client.send(stream.slice(place, places[at + 1]));
            await nextTurn();
            await nextTurn();
          }
          while (answers().length < expected.count && !socket.closed) await nextTurn();
          await finish();

          const [got, wanted] = [comparable(answers()), comparable(expected.answers)];
          // Node gets a body together with what follows it, and a refusal there takes their answers with it.
          const mayLoseAnswers = expected.isRefused && /content-length|chunked|[^\r]\n/i.test(stream);
          if (mayLoseAnswers && got.length < wanted.length) wanted.length = got.length = got.length - 1;
          expect(got).toEqual(wanted);
          answered += got.length;
          parsed += parsedBy(notes.server) - before;
        },
      ),
      { seed: SEED, numRuns: RUNS, endOnFailure: true },
    );

    expect(answered - parsed).toBeGreaterThan(answered / 4);
  });
});

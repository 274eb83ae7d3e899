import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { expect, it } from '@jest/globals';
import { KeyCheck, ReadyBody, Responder, toMilliseconds } from 'nestjs-preheat';
import { Codec, Format } from '../../../libs/preheat/src/cache/codec.js';
import * as record from '../../../libs/preheat/src/cache/record.js';
import { LogLine } from '../../../libs/preheat/src/freshness/log-line.js';
import { plainRequestIn } from '../../../libs/preheat/src/http/lane/plain-request.js';
import { mapReads } from '../../../libs/preheat/src/postgres/reads.js';
import { parseIdList } from '../../../libs/preheat/src/warmup/id-list.js';
import { slowInputOf } from '../../support/linear-time.js';

const BODY = new ReadyBody('1');
const codec = new Codec([], []);

const answerWith = (header: string) => (value: string) => {
  const request = Object.assign(new IncomingMessage(new Socket()), { headers: { [header]: value } });
  new Responder().send(request, new ServerResponse(request), { source: 'memory', body: BODY });
};
const readRecord = (text: string) => {
  const bytes = record.withChecksum(Buffer.from(text, 'latin1'), 1, { epoch: 1, position: 1, xmin: 1 });
  const parts = [record.textOf, record.storedEtagOf, record.notesOf, record.withoutFirstValue];
  return record.stampIfIntact(bytes, 1) && parts.map((part) => part(bytes));
};
const spell = (text: string) =>
  (['id', 'integer', 'uuid', 'text'] as const).map((type) => {
    try {
      return new KeyCheck().for({ field: type }).spell({ field: text });
    } catch (error) {
      return error;
    }
  });

it('takes a reader that runs out of stack for slow', () => {
  const recurse = (text: string): number => (text ? 1 + recurse(text.slice(1)) : 0);
  expect(slowInputOf(recurse, ['a'])).toContain('"a"');
});

// prettier-ignore
it.each<[string, (text: string) => unknown, string[], string[]?]>([
  ['the head of a request', plainRequestIn, ['a', ' ', '/', '?', ': ', '\r\n', 'a: b\r\n', 'Host: a\r\n'],
    ['GET /', 'GET / HTTP/1.1\r\n', 'GET / HTTP/1.1\r\nHost: a', 'GET / HTTP/1.1\r\nA: ']],
  ['Accept-Encoding', answerWith('accept-encoding'), ['gzip', ',', ';', ' ', 'q=', '"', '\\', '*,'], ['', 'gzip;q="']],
  ['If-None-Match', answerWith('if-none-match'), ['W/', '"', ',', ' ', BODY.etag.slice(0, -2)]],
  ['If-Match', (text) => BODY.matches(text, 'strong'), ['W/', 'W/"', '"', 'a']],
  ['a key', spell, ['0', '1', '-', 'a', '\ud800']],
  ['a duration', toMilliseconds, ['1', '.', ' ', 'ms'], ['', '1.']],
  ['a line of the change log', (text) => LogLine.parse(text, { id: '1', watches: [] } as never),
    [',', "'", "''", "E'", '\\', 'NULL'], ['1,', "1,'", "1,E'"]],
  ['a list of ids', parseIdList, ['1', '1","', '"', ','], ['["']],
  ['a record from Redis', readRecord, ['\0', '\xff', '\0\0\0\x01', '\0\0\x7f\xff']],
  ['a stored value', (text) => codec.decode(Format.rich, `${text.slice(0, -1)}0]`), ['0,', '[0],', '{"a":0},', '['], ['[']],
  ['a value to store', (text) => codec.encode([text, new Date(0)]), ['<', '"', '\\', '\u2028', 'a']],
  ['SQL for the primary', (text) => mapReads(text, (read) => read), ['select;', '(', 'as(update ', ' ', '/*', '$a'], ['', 'with ']],
])('reads %s in linear time', (_, read, pieces, ...[starts]) => {
  expect(slowInputOf(read, pieces, starts)).toBeUndefined();
});

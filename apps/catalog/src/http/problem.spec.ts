import { Logger } from '@nestjs/common';
import { expect, it } from '@jest/globals';
import { UnavailableError } from 'nestjs-preheat';
import { QueryFailedError } from 'typeorm';
import { problemFor } from './problem.js';

Logger.overrideLogger(false);

function sent(error) {
  const answer = {};
  problemFor(error).send({
    writeHead: (status, headers) => ({
      end: (bytes) => Object.assign(answer, { status, headers, body: String(bytes) }),
    }),
  });
  return answer;
}

const failedQuery = (code) =>
  new QueryFailedError('SELECT hidden', ['hidden'], Object.assign(new Error('role "hidden"'), { code }));

it.each([
  [503, '1', new UnavailableError('postgres://user:hidden@host')],
  [503, '1', failedQuery('57P01')],
  [500, undefined, failedQuery('42P01')],
])('answers %d for a database fault, and gives nothing of it away', (status, retryAfter, error) => {
  const answer = sent(error);
  expect([answer.status, answer.headers['Retry-After']]).toEqual([status, retryAfter]);
  expect(answer.body).not.toContain('hidden');
});

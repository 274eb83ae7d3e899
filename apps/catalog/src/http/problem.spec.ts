import { expect, it } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { fastify } from 'fastify';
import { UnavailableError } from 'nestjs-preheat';
import { QueryFailedError } from 'typeorm';
import { problemFor } from './problem.js';

Logger.overrideLogger(false);

const failedQuery = (code) =>
  new QueryFailedError('SELECT hidden', ['hidden'], Object.assign(new Error('role "hidden"'), { code }));

it.each([
  [503, '1', new UnavailableError('postgres://user:hidden@host')],
  [503, '1', failedQuery('57P01')],
  [500, undefined, failedQuery('42P01')],
])('answers %d for a database fault, and gives nothing of it away', async (status, retryAfter, error) => {
  const answer = await fastify()
    .get('/', (_request, reply) => problemFor(error).send(reply.hijack().raw))
    .inject('/');

  expect([answer.json().status, answer.headers['retry-after']]).toEqual([status, retryAfter]);
  expect(answer.body).not.toContain('hidden');
});

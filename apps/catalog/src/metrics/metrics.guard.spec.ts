import { expect, it } from '@jest/globals';
import type { ExecutionContext } from '@nestjs/common';
import { MetricsGuard } from './metrics.guard.js';

function ask(
  remoteAddress: string,
  { httpVersion = '1.1', ...headers }: Record<string, string>,
  tokens: object = { metricsToken: 'm', adminToken: 'a' },
) {
  const guard = new MetricsGuard({
    adminToken: undefined,
    metricsToken: undefined,
    corsOrigins: [],
    ...tokens,
  });
  const request = {
    raw: { socket: { remoteAddress }, httpVersion, headers: { host: '127.0.0.1:3000', ...headers } },
  };
  return guard.canActivate({ switchToHttp: () => ({ getRequest: () => request }) } as ExecutionContext);
}

it.each([
  ['127.0.0.1', {}],
  ['127.0.0.1', { host: 'localhost' }],
  ['::1', { host: '[::1]:3000' }],
  ['::ffff:127.0.0.1', {}],
  ['192.0.2.7', { authorization: 'Bearer m' }],
  ['192.0.2.7', { authorization: 'Bearer a' }],
])('lets %s with %j read the metrics', (address, headers) => {
  expect(ask(address, headers)).toBe(true);
});

it.each([
  ['192.0.2.7', {}],
  ['192.0.2.7', { authorization: 'Bearer wrong' }],
  ['192.0.2.7', { 'x-forwarded-for': '127.0.0.1' }],
  ['127.0.0.1', { 'x-forwarded-for': '192.0.2.7' }],
  ['127.0.0.1', { forwarded: 'for=192.0.2.7' }],
  ['127.0.0.1', { host: 'shop.example' }],
  ['127.0.0.1', { httpVersion: '1.0' }],
])('refuses %s with %j', (address, headers) => {
  expect(() => ask(address, headers)).toThrow('Send METRICS_TOKEN');
});

it('takes no token when none is set', () => {
  expect(() => ask('192.0.2.7', { authorization: 'Bearer undefined' }, {})).toThrow('Send METRICS_TOKEN');
});

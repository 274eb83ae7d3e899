import { expect, it } from '@jest/globals';
import { createRedisClient } from './redis-client.js';

it.each([
  ['redis://localhost', { host: 'localhost', port: 6379, db: 0 }],
  [
    'rediss://me:p%40ss@[::1]:7000/3',
    { host: '::1', port: 7000, db: 3, username: 'me', password: 'p@ss', tls: {} },
  ],
  [
    'redis+sentinel://:secret@localhost:1,127.0.0.1/shop/2?sentinelPassword=other',
    {
      name: 'shop',
      db: 2,
      password: 'secret',
      sentinelPassword: 'other',
      sentinels: [{ port: 1 }, { port: 26379 }],
    },
  ],
  ['redis://localhost?db=3&family=6', { db: 3, family: 6 }],
  ['rediss://localhost', { tls: { servername: 'localhost' } }],
  ['rediss+cluster://:secret@localhost:1,localhost:2', { redisOptions: { password: 'secret', tls: {} } }],
])('reads %s', (url, options) => {
  expect(createRedisClient(url).options).toMatchObject(options);
});

it.each([
  'localhost:6379',
  'http://:secret@localhost',
  'redis://:secret@localhost:1,localhost:2',
  'redis://:secret@localhost:port',
  'redis://:secret@localhost/first',
  'redis+sentinel://:secret@localhost',
])('refuses %s with the right forms, and without its password', (url) => {
  expect(() => createRedisClient(url)).toThrow('must look like redis://');
  expect(() => createRedisClient(url)).not.toThrow('secret');
});

it.each([
  ['redis://localhost/2?db=3', 'two databases'],
  ['redis+cluster://localhost/3', 'only database 0'],
  ['redis://localhost?tls=true', 'the parameter "tls"'],
])('refuses %s, which it could only misread', (url, message) => {
  expect(() => createRedisClient(url)).toThrow(message);
});

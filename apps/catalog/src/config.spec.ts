import { describe, expect, it } from '@jest/globals';
import { loadConfig } from './config.js';

describe('loadConfig', () => {
  it('listens on loopback alone, with no token, unless told otherwise', () => {
    expect(loadConfig({})).toMatchObject({ HOST: '127.0.0.1', PORT: 3000, CORS_ORIGINS: [], WORKERS: 1 });
    expect(loadConfig({}).ADMIN_TOKEN).toBeUndefined();
  });

  it('takes a blank variable as unset', () => {
    expect(loadConfig({ REDIS_URL: '', PORT: ' ', ADMIN_TOKEN: '' })).toEqual(loadConfig({}));
  });

  it.each([
    [
      'CORS_ORIGINS',
      'https://Shop.example/, http://localhost:5173,',
      ['https://shop.example', 'http://localhost:5173'],
    ],
    ['CACHE_MEMORY', '1GB', '1gb'],
    ['LOG_LEVEL', 'WARN', 'warn'],
    ['WARMUP_BACKGROUND', '50_000', 50_000],
    ['HOT_DETECTION', 'Off', false],
    ['REFRESH_CRON', 'off', false],
    ['REFRESH_CRON', '0 */2 * * * *', '0 */2 * * * *'],
    ['REFRESH_TIME_ZONE', 'Asia/Shanghai', 'Asia/Shanghai'],
    ['REFRESH_TIERS', 'true', true],
    [
      'REFRESH_TIERS',
      'S:10:5s, A:90:1m',
      [
        { name: 'S', size: 10, every: '5s' },
        { name: 'A', size: 90, every: '1m' },
      ],
    ],
    [
      'DATABASE_URL',
      'postgresql://app@/shop?host=/run/postgresql',
      'postgresql://app@/shop?host=/run/postgresql',
    ],
    ['REDIS_URL', 'rediss+sentinel://:pw@a:1,b:2/main', 'rediss+sentinel://:pw@a:1,b:2/main'],
  ])('reads %s=%s', (name, value, expected) => {
    expect(loadConfig({ [name]: value })).toHaveProperty(name, expected);
  });

  it.each([
    ['PRODUCT_TTL', '600', 'must be a number with a unit'],
    ['CACHE_MEMORY', '256', 'must be a size with a unit'],
    ['PORT', '70000', 'must be a whole number from 0 to 65535'],
    ['ADMIN_TOKEN', '12121212121212121212', 'is too easy to guess'],
    ['CORS_ORIGINS', 'shop.example', 'must list origins such as'],
    ['HOT_DETECTION', 'maybe', 'must be on or off'],
    ['REFRESH_TIERS', 'S:100', 'must be on, off, or tiers such as'],
    ['REDIS_PREFIX', '{shop}', 'must have no braces'],
    ['CACHE_MEMORY', '0mb', 'must be more than zero'],
    ['WORKERS', '2', 'above 1 needs DATABASE_URL'],
    ['FEED_DATABASE_URL', 'postgres://db/shop', 'needs DATABASE_URL'],
  ])('refuses %s=%s, with the fix', (name, value, fix) => {
    expect(() => loadConfig({ [name]: value })).toThrow(`${name} ${fix}`);
  });

  it.each([
    ['ADMIN_TOKEN', 'hush-hush'],
    ['DATABASE_URL', 'mysql://app:hush-hush@db/shop'],
    ['DATABASE_URL', 'postgres://app:hush-hush#1@db/shop'],
    ['REDIS_URL', 'cache:6379,password=hush-hush'],
  ])('refuses %s=%s without repeating the secret', (name, value) => {
    expect(() => loadConfig({ [name]: value })).toThrow(`${name} must`);
    expect(() => loadConfig({ [name]: value })).not.toThrow('hush');
  });
});

import { describe, expect, it } from '@jest/globals';
import { Controller, UseGuards } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import {
  Cache,
  Cached,
  PreheatAdminController,
  PreheatDashboardController,
  PreheatModule,
  SaleWarmupController,
} from 'nestjs-preheat';
import { PreheatTestingModule } from 'nestjs-preheat/testing';
import { patiently } from '../../support/index.js';
import { cleanUpLater, fleetOf } from './fleet.js';

let loads = 0;

@Cached({ name: 'seat', key: { tenant: 'text', id: 'integer' } })
class SeatCache extends Cache<{ tenant: string; id: number }, number> {
  override load(keys) {
    return Promise.resolve(new Map<any, number>(keys.map((key) => [key, ++loads])));
  }
}

const staffOnly = { canActivate: (context) => context.switchToHttp().getRequest().headers.staff === 'yes' };

@Controller('ops/cache')
@UseGuards(staffOnly)
class OwnController extends PreheatAdminController {}

@Controller('open')
class OpenAdmin extends PreheatAdminController {}

@Controller('open')
class OpenSales extends SaleWarmupController {}

@Controller('open')
class OpenDashboard extends PreheatDashboardController {}

it.each([OpenAdmin, OpenDashboard, OpenSales])(
  'an application boots with %p only if it has a global guard',
  async (controller) => {
    const create = async () => {
      const imports = [PreheatTestingModule.forRoot({ entities: [] })];
      const module = await Test.createTestingModule({ imports, controllers: [controller] }).compile();
      const app = module.createNestApplication({ logger: false });
      cleanUpLater(() => app.close());
      return app;
    };

    await expect((await create()).init()).rejects.toThrow(
      new RegExp(`${controller.name} extends .* has no guard`),
    );
    await expect((await create()).useGlobalGuards(staffOnly).init()).resolves.toBeDefined();
  },
);

describe.each([
  ['Express', () => new ExpressAdapter()],
  ['Fastify', () => new FastifyAdapter()],
])('the admin routes in an application on %s', (_, adapter) => {
  it('explain and invalidate behind its own path and guard, and name what is wrong with a request', async () => {
    const other = await (await fleetOf(SeatCache, { realTime: true })).start();
    const module = await Test.createTestingModule({
      imports: [PreheatModule.forRoot(patiently({ dataSource: other.dataSource }))],
      controllers: [OwnController],
      providers: [SeatCache],
    }).compile();
    const app = module.createNestApplication(adapter(), { logger: false, forceCloseConnections: true });
    await app.listen(0, '127.0.0.1');
    cleanUpLater(() => app.close());
    const call = async (path, body?, staff = 'yes', method = 'POST') => {
      const post = body && { method, body: JSON.stringify(body) };
      const headers = { staff, 'content-type': 'application/json' };
      const response = await fetch(`${await app.getUrl()}/ops/cache/${path}`, { headers, ...post });
      return { code: response.status, ...JSON.parse((await response.text()) || '{}') };
    };
    const seat = { tenant: 'a/b', id: 1 };
    const explain = (key) => call(`caches/seat/explain?key=${encodeURIComponent(key)}`);
    const before = await other.cache.get(seat);
    await app.get(SeatCache).get(seat);

    for (const [path, body] of [
      ['status'],
      ['doctor'],
      ['caches/seat/explain?key=1'],
      ['caches/seat/invalidate', {}],
    ])
      expect((await call(path, body, 'no')).code).toBe(403);
    expect(await call('status')).toMatchObject({ code: 200, caches: [{ name: 'seat', entries: 1 }] });
    expect(await explain(JSON.stringify(seat))).toMatchObject({
      key: '["a/b","1"]',
      memory: { verdict: 'valid' },
    });

    expect(await call('caches/seat/invalidate', { keys: [seat] })).toEqual({ code: 204 });
    expect((await explain('["a/b","1"]')).memory.reason).toContain('invalidated');
    const reloaded = await other.cache.get(seat);
    expect(reloaded).not.toBe(before);
    expect(await call('caches/seat/invalidate', { all: true })).toEqual({ code: 204 });
    expect(await other.cache.get(seat)).not.toBe(reloaded);

    const put = (path, body, staff?) => call(path, body, staff, 'PUT');
    expect((await put('switch', { enabled: false }, 'no')).code).toBe(403);
    expect(await put('caches/seat/switch', { enabled: false })).toEqual({ code: 200, switchedOff: ['seat'] });
    expect(await put('switch', { enabled: false })).toEqual({ code: 200, switchedOff: ['*', 'seat'] });
    expect(await put('switch', { enabled: true })).toEqual({ code: 200, switchedOff: ['seat'] });

    const refusal = (code, words) => ({ code, message: expect.stringContaining(words) });
    expect(await put('switch', { enabled: 'false' })).toMatchObject(refusal(400, '"enabled": false'));
    expect(await put('caches/sofa/switch', { enabled: false })).toMatchObject(refusal(404, 'are: seat'));
    expect(await explain('7')).toMatchObject(refusal(400, 'tenant and id'));
    expect(await explain('{')).toMatchObject(refusal(400, 'tenant and id'));
    expect(await call('caches/seat/explain')).toMatchObject(refusal(400, '?key='));
    expect(await call('caches/seat/invalidate', {})).toMatchObject(refusal(400, '"all": true'));
    expect(await call('caches/sofa/explain?key=1')).toMatchObject(refusal(404, 'The caches are: seat'));
  });
});

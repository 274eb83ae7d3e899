import { expect, it, jest } from '@jest/globals';
import { Controller, type ExecutionContext, UseGuards } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { SaleWarmup, SaleWarmupController, UnavailableError } from 'nestjs-preheat';
import { cleanUpLater } from './fleet.js';
import { saleFleet } from './sale-fleet.js';

const staffOnly = {
  canActivate: (context: ExecutionContext) => context.switchToHttp().getRequest().headers.staff === 'yes',
};

@Controller('ops/sales')
@UseGuards(staffOnly)
class SalesController extends SaleWarmupController {}

it.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])("mounts the routes of sales on %s, behind the application's own guard", async (_, Adapter) => {
  const { sales, sees } = await (await saleFleet()).join();
  const module = await Test.createTestingModule({
    controllers: [SalesController],
    providers: [{ provide: SaleWarmup, useValue: sales }],
  }).compile();
  const app = module.createNestApplication(new Adapter());
  await app.listen(0, '127.0.0.1');
  cleanUpLater(() => app.close());
  const url = `${await app.getUrl()}/ops/sales`;
  const call = async (method: string, path = '', body?: object) => {
    const headers = { staff: 'yes', ...(body && { 'content-type': 'application/json' }) };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    return [response.status, await response.json()];
  };

  expect((await fetch(url)).status).toBe(403);
  expect(await call('POST')).toMatchObject([400, {}]);
  expect(await call('POST', '', { cache: 'item', keys: ['x'] })).toMatchObject([
    400,
    { message: expect.stringContaining('keys.0') },
  ]);
  expect(await call('POST', '', { cache: 'item', keys: [1, 2] })).toMatchObject([202, { id: '1', total: 2 }]);
  await sees((await sales.find('1'))!, { state: 'done' });
  expect(await call('GET', '/1')).toMatchObject([200, { warmed: 2 }]);
  expect(await call('DELETE', '/1')).toMatchObject([200, { state: 'cancelled' }]);
  expect(await call('GET')).toMatchObject([200, [{ id: '1' }]]);
  expect(await call('GET', '/first')).toMatchObject([404, {}]);

  jest.spyOn(sales, 'list').mockRejectedValue(new UnavailableError('No route to db.internal.'));
  const refusal = await fetch(url, { headers: { staff: 'yes' } });
  expect([refusal.status, refusal.headers.get('retry-after')]).toEqual([503, '1']);
  expect(await refusal.text()).not.toContain('db.internal');
});

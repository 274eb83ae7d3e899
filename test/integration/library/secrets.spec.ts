import { expect, it } from '@jest/globals';
import { Exclude } from 'class-transformer';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import { PreheatAdmin } from 'nestjs-preheat';
import { cacheOf, ownApps } from './own-app.js';
import { withRedis } from './redis.js';

const { appOf } = ownApps();

@Entity('accounts')
class Account {
  @PrimaryColumn('int') id!: number;
  @Column('text') name!: string;
  @Exclude() @Column('text') hash!: string;
}

it('gives an excluded column to the application, and neither to clients nor to Redis', async () => {
  const Whole = cacheOf<number, Account>({ name: 'whole', watch: Account });
  const Names = cacheOf<number, Account>({ name: 'names', watch: { entity: Account, ignore: ['hash'] } });
  const sql = `INSERT INTO accounts VALUES (1, 'Ann', 'secret')`;
  const { app } = await appOf([Whole, Names], { entities: [Account], sql }, withRedis().preheat);

  await app.get(Whole).warm([1]);
  await app.get(Names).warm([1]);

  const { value, body } = await app.get(Whole).read(1);
  expect(value?.hash).toBe('secret');
  expect(JSON.parse(body!.bytes.toString())).toEqual({ id: 1, name: 'Ann' });
  const inRedis = async (cache: string) => (await app.get(PreheatAdmin).explain(cache, 1)).redis.verdict;
  expect([await inRedis('whole'), await inRedis('names')]).toEqual(['none', 'valid']);
});

import { expect, it } from '@jest/globals';
import { Controller, Get, Injectable, Param } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Exclude } from 'class-transformer';
import { Redis } from 'ioredis';
import { Column, DataSource, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
import { Cache, Cached, CachedMethod, PreheatModule, SendAnswer } from 'nestjs-preheat';
import { eventually, patiently } from '../../support/index.js';
import { cleanUpLater } from './fleet.js';
import { ownApps } from './own-app.js';
import { redis, withRedis } from './redis.js';

@Entity('members')
class Member {
  @PrimaryColumn() id!: number;
  @Column() name!: string;
  @Exclude({ toPlainOnly: true }) @Column() passwordHash!: string;
}

@Entity('letters')
class Letter {
  @PrimaryColumn() id!: number;
  @Column() body!: string;
  @ManyToOne(() => Member, { eager: true }) sender!: Member | null;
}

@Cached({ name: 'letter', watch: Letter })
class Letters extends Cache<number | string, Letter> {}

@Injectable()
class Members {
  constructor(private readonly dataSource: DataSource) {}

  @CachedMethod()
  find(id: number) {
    return this.dataSource.manager.findOneBy(Member, { id });
  }
}

@Controller()
class LettersController {
  constructor(private readonly letters: Letters) {}

  @Get(':id')
  @SendAnswer()
  find(@Param('id') id: string) {
    return this.letters.read(id);
  }
}

const { tablesOf } = ownApps();

it('gives an excluded column to the application, but neither to a client nor to Redis', async () => {
  const dataSource = await tablesOf({ entities: [Member, Letter] });
  await dataSource.query(`INSERT INTO members VALUES (1, 'Ann', 'secret');
    INSERT INTO letters VALUES (1, 'Signed', 1), (2, 'Anonymous', NULL)`);
  const module = await Test.createTestingModule({
    imports: [PreheatModule.forRoot(patiently({ dataSource, install: true, ...withRedis().preheat }))],
    providers: [Letters, Members, { provide: DataSource, useValue: dataSource }],
    controllers: [LettersController],
  }).compile();
  const app = module.createNestApplication({ logger: false });
  await app.listen(0, '127.0.0.1');
  const client = new Redis(redis.url);
  cleanUpLater(() => Promise.all([app.close(), client.quit()]));

  for (const _ of ['a miss', 'a hit']) {
    expect(await app.get(Members).find(1)).toMatchObject({ passwordHash: 'secret' });
    expect((await app.get(Letters).get(1))?.sender?.passwordHash).toBe('secret');
    const sent = await (await fetch(`${await app.getUrl()}/1`)).json();
    expect(sent).toEqual({ id: 1, body: 'Signed', sender: { id: 1, name: 'Ann' } });
  }
  expect((await app.get(Letters).read(1)).source).toBe('memory');

  // Redis is written in order, so once this letter is there, the others would be.
  await app.get(Letters).get(2);
  const stored = async () => String(await client.mget(await client.keys('*')));
  await eventually(async () => expect(await stored()).toContain('Anonymous'));
  expect(await stored()).not.toContain('secret');
});

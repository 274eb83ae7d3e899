import { describe, expect, it, jest } from '@jest/globals';
import {
  ChildEntity,
  Column,
  DefaultNamingStrategy,
  DeleteDateColumn,
  Entity,
  JoinColumn,
  JoinTable,
  ManyToMany,
  ManyToOne,
  OneToOne,
  PrimaryColumn,
  TableInheritance,
} from 'typeorm';
import { Cache, Cached, type LoadContext, preheatSql, UnavailableError } from 'nestjs-preheat';
import { cacheOf, ownApps } from './own-app.js';

const { appOf } = ownApps();

class Address {
  @Column('text', { default: 'Leeds' }) city!: string;
  @Column('text', { default: 'LS1' }) postCode!: string;
}

@Entity()
class Member {
  @PrimaryColumn('integer') memberId!: number;
  @Column('text', { default: 'Ada' }) displayName!: string;
  @Column('integer', { default: 0 }) loginCount!: number;
  @Column('text', { default: 'secret', select: false }) passwordHash!: string;
  @Column('boolean', { default: true }) isActive!: boolean;
  @Column(() => Address) homeAddress!: Address;
  @DeleteDateColumn() deletedAt!: Date | null;
}
const ONE_MEMBER = { entities: [Member], sql: 'INSERT INTO member VALUES (1)' };

class SnakeCase extends DefaultNamingStrategy {
  override columnName(property: string, custom: string | undefined, prefixes: string[]) {
    return [...prefixes, custom ?? property]
      .join('_')
      .replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  }
}

describe("names come from TypeORM's metadata", () => {
  it.each([
    ['camelCase columns', {}, 'member', '"displayName"'],
    ['a naming strategy', { namingStrategy: new SnakeCase() }, 'member', 'display_name'],
    [
      'a schema and a prefix',
      { schema: 'Back Office', entityPrefix: 'My-' },
      '"Back Office"."My-member"',
      '"displayName"',
    ],
  ])('%s', async (_, orm, table, column) => {
    const Members = cacheOf({ watch: { entity: Member, columns: ['displayName'] }, warmup: { blocking: 1 } });
    const { app, commit } = await appOf([Members], {
      ...orm,
      entities: [Member],
      sql: `INSERT INTO ${table} VALUES (1)`,
    });
    expect(await app.get(Members).read(1)).toMatchObject({ source: 'memory', value: { displayName: 'Ada' } });

    await commit(`UPDATE ${table} SET ${column} = 'Grace'`);

    expect(await app.get(Members).get(1)).toMatchObject({ displayName: 'Grace' });
  });
});

describe('the default loader', () => {
  it('gives the entity as TypeORM would, without its hidden columns', async () => {
    const Members = cacheOf({ watch: Member });
    const { app, dataSource } = await appOf([Members], ONE_MEMBER);

    const member = await app.get(Members).get(1);

    expect(member).toStrictEqual(await dataSource.manager.findOneBy(Member, { memberId: 1 }));
    expect(JSON.stringify(member)).not.toContain('secret');
  });

  it.each([
    { columns: ['homeAddress', 'passwordHash'] },
    { ignore: ['loginCount', 'displayName', 'isActive'] },
  ])('neither serves nor follows the columns left out by %j', async (narrowing) => {
    const Members = cacheOf({ watch: { entity: Member, ...narrowing } });
    const { app, commit } = await appOf([Members], ONE_MEMBER);
    const cache = app.get(Members);
    expect(await cache.get(1)).toEqual({
      memberId: 1,
      homeAddress: { city: 'Leeds', postCode: 'LS1' },
      deletedAt: null,
    });

    await commit('UPDATE member SET "loginCount" = 1');
    expect((await cache.read(1)).source).toBe('memory');
    await commit(`UPDATE member SET "homeAddressCity" = 'York'`);
    expect(await cache.get(1)).toMatchObject({ homeAddress: { city: 'York' } });
  });

  it.each([
    ['soft-deleted', '"deletedAt" = now()', '"deletedAt" = NULL'],
    ['hidden', '"isActive" = false', '"isActive" = true'],
  ])('takes a %s row for a deleted one, however narrow the watch', async (_, hide, restore) => {
    const watch = { entity: Member, columns: ['displayName'], visible: { isActive: true } };
    const [Members, Checked] = [cacheOf({ watch }), cacheOf({ name: 'checked', watch, policy: 'version' })];
    const { app, commit } = await appOf([Members, Checked], ONE_MEMBER);
    const names = () =>
      Promise.all([Members, Checked].map(async (type) => (await app.get(type).get(1))?.displayName));
    expect(await names()).toEqual(['Ada', 'Ada']);

    const nameInAnOutage = async () => {
      const load = jest.spyOn(app.get(Members), 'load').mockRejectedValue(new UnavailableError('Down.'));
      const answer = await app
        .get(Members)
        .read(1)
        .catch(() => undefined);
      load.mockRestore();
      return answer?.value?.displayName;
    };
    await commit(`UPDATE member SET "displayName" = 'Grace'`);
    expect(await nameInAnOutage()).toBe('Ada');
    await commit(`UPDATE member SET "displayName" = 'Ada'`);
    expect(await names()).toEqual(['Ada', 'Ada']);

    await commit(`UPDATE member SET ${hide}`);
    expect(await nameInAnOutage()).toBeUndefined();
    expect(await names()).toEqual([undefined, undefined]);
    await commit(`UPDATE member SET ${restore}`);
    expect(await names()).toEqual(['Ada', 'Ada']);
  });

  it('finds a row whose key is a relation, or has a transformer', async () => {
    @Entity()
    class Avatar {
      @PrimaryColumn('integer') ownerId!: number;
      @OneToOne(() => Member) @JoinColumn({ name: 'ownerId' }) owner!: Member;
    }
    @Entity()
    class Ticket {
      @PrimaryColumn('integer', {
        transformer: { from: (id) => `T-${id}`, to: (code) => Number(code.slice(2)) },
      })
      id!: string;
    }
    const [Avatars, Tickets] = [cacheOf({ watch: Avatar }), cacheOf({ name: 'ticket', watch: Ticket })];
    const sql = `${ONE_MEMBER.sql}; INSERT INTO avatar VALUES (1); INSERT INTO ticket VALUES (7)`;
    const { app } = await appOf([Avatars, Tickets], { entities: [Member, Avatar, Ticket], sql });

    expect(await app.get(Avatars).get(1)).toEqual({ ownerId: 1 });
    expect(await app.get(Tickets).get(7)).toEqual({ id: 'T-7' });
  });

  it('gives each key its own row where TypeORM takes two rows for one', async () => {
    @Entity()
    class Visit {
      @PrimaryColumn('timestamp') at!: Date;
      @OneToOne(() => Member) @JoinColumn() member!: Member;
      @Column('text', { nullable: true }) note!: string | null;
    }
    const Visits = cacheOf({ watch: { entity: Visit, by: 'member', columns: ['note'] } });
    const sql = `INSERT INTO member VALUES (1), (2), (3); INSERT INTO visit (at, note, "memberMemberId") VALUES
      ('2027-01-01 0:00:00.0001', NULL, 1), ('2027-01-01 0:00:00.0002', 'second', 2), ('2027-01-02', 'third', 3)`;
    const { app } = await appOf([Visits], { entities: [Member, Visit], sql });

    const visits = await app.get(Visits).getMany([1, 2, 3]);

    expect(visits.map((visit) => visit?.note)).toEqual([null, 'second', 'third']);
    // Without its primary key, TypeORM 0.3 would drop the first.
    expect(visits[0]).toHaveProperty('at', expect.any(Date));
  });

  it("finds a table whose schema is part of the entity's name", async () => {
    @Entity('Back Office.ledger', { synchronize: false })
    class Ledger {
      @PrimaryColumn('integer') id!: number;
    }
    const Ledgers = cacheOf({ watch: Ledger });
    const sql = 'CREATE TABLE "Back Office".ledger (id int PRIMARY KEY)';
    const { app, commit, dataSource } = await appOf([Ledgers], { entities: [Ledger], sql });
    await dataSource.query(preheatSql(dataSource, [Ledger]).up);
    expect(await app.get(Ledgers).get(1)).toBeUndefined();

    await commit('INSERT INTO "Back Office".ledger VALUES (1)');

    expect(await app.get(Ledgers).get(1)).toEqual({ id: 1 });
  });

  it('follows a uuid in any spelling, though the entity calls it a string', async () => {
    @Entity({ synchronize: false })
    class Doc {
      @PrimaryColumn() id!: string;
      @Column() title!: string;
    }
    const Docs = cacheOf({ watch: Doc });
    const id = 'AAAAAAAA-0000-4000-8000-000000000000';
    const sql = `CREATE TABLE doc (id uuid PRIMARY KEY, title text); INSERT INTO doc VALUES ('${id}', 'old')`;
    const { app, commit } = await appOf([Docs], { entities: [Doc], sql });
    expect(await app.get(Docs).get(id)).toMatchObject({ title: 'old' });
    await commit(`UPDATE doc SET title = 'new'`);
    expect(await app.get(Docs).get(id)).toMatchObject({ title: 'new' });
  });

  it('keeps to its own subclass of a shared table', async () => {
    @Entity()
    @TableInheritance({ column: { type: 'varchar', name: 'kind' } })
    class Pet {
      @PrimaryColumn('integer') id!: number;
    }
    @ChildEntity()
    class Cat extends Pet {
      @Column('integer', { default: 9 }) lives!: number;
    }
    const Cats = cacheOf({ watch: { entity: Cat, columns: ['lives'] } });
    const sql = `INSERT INTO pet (id, kind) VALUES (1, 'Cat'), (2, 'Pet')`;
    const { app, commit } = await appOf([Cats], { entities: [Pet, Cat], sql });
    const cache = app.get(Cats);
    expect(await cache.getMany([1, 2])).toEqual([expect.any(Cat), undefined]);

    await commit(`UPDATE pet SET kind = CASE id WHEN 1 THEN 'Pet' ELSE 'Cat' END`);

    expect(await cache.getMany([1, 2])).toEqual([undefined, expect.any(Cat)]);
  });
});

describe('related rows', () => {
  @Entity()
  class Tag {
    @PrimaryColumn('text') label!: string;
  }

  @Entity()
  class Post {
    @PrimaryColumn('text') site!: string;
    @PrimaryColumn('integer') number!: number;
    @ManyToOne(() => Member) author!: Member;
    @ManyToMany(() => Tag) @JoinTable({ name: 'post_tags' }) tags!: Tag[];
  }

  @Entity()
  class Remark {
    @PrimaryColumn('integer') id!: number;
    @ManyToOne(() => Post) post!: Post;
  }

  @Entity()
  class Holiday {
    @PrimaryColumn('date') day!: string;
  }

  /** Each load gives a higher number, so a reload shows. */
  class Counting extends Cache<unknown, number> {
    private loads = 0;
    override async load(keys: readonly unknown[], _: LoadContext) {
      this.loads++;
      return new Map(keys.map((key) => [key, this.loads]));
    }
  }

  const posts = [1, 2].map((number) => ({ site: 'a', number }));

  it.each([
    [
      'a relation',
      { watch: { entity: Post, by: 'author' } },
      [1, 2],
      `UPDATE post SET "authorMemberId" = 2 WHERE number = 1`,
      [1, 2],
    ],
    [
      'a relation with a composite key',
      { watch: { entity: Remark, by: 'post' } },
      posts,
      `INSERT INTO remark (id, "postSite", "postNumber") VALUES (1, 'a', 2)`,
      [1, 2],
    ],
    [
      'a junction table',
      { watch: { entity: 'post_tags', by: 'tagLabel' } },
      ['new', 'old'],
      `INSERT INTO post_tags VALUES ('a', 1, 'new')`,
      [2, 1],
    ],
    [
      'a table that is keyed by a date',
      { key: 'integer', joins: Holiday },
      [1, 2],
      `INSERT INTO holiday VALUES ('2027-01-01')`,
      [2, 2],
    ],
  ] as const)('are followed through %s', async (_, options, keys, change, loads) => {
    @Cached({ name: 'related', ...options })
    class Related extends Counting {}
    const sql = `INSERT INTO member VALUES (1), (2); INSERT INTO tag VALUES ('new'); INSERT INTO post VALUES ('a', 1), ('a', 2)`;
    const { app, commit } = await appOf([Related], { entities: [Member, Tag, Post, Remark, Holiday], sql });
    await app.get(Related).getMany(keys);

    await commit(change);

    expect(await app.get(Related).getMany(keys)).toEqual(loads);
  });
});

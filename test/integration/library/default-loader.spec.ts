import { describe, expect, it } from '@jest/globals';
import {
  Column,
  DeleteDateColumn,
  Entity,
  Index,
  JoinColumn,
  JoinTable,
  ManyToMany,
  ManyToOne,
  OneToMany,
  OneToOne,
  PrimaryColumn,
  type Relation,
  RelationId,
  VirtualColumn,
} from 'typeorm';
import { Cache, Cached, type CacheOptions, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { cacheOf, type OrmOptions, ownApps } from './own-app.js';

@Entity('roles')
class Role {
  @PrimaryColumn() id!: number;
  @Column() name!: string;
}

@Entity('writers')
@Index(['handle'], { unique: true, where: '"deletedAt" IS NULL' })
class Writer {
  @PrimaryColumn() id!: number;
  @Column({ type: 'citext', unique: true }) email!: string;
  @Column() handle!: string;
  @Column() name!: string;
  @DeleteDateColumn() deletedAt!: Date | null;
  @ManyToOne(() => Role, { eager: true }) role!: Role | null;
  @OneToOne(() => Avatar, (avatar) => avatar.writer) avatar!: Relation<Avatar> | null;
}

@Entity('avatars')
class Avatar {
  @PrimaryColumn() id!: number;
  @Column() url!: string;
  @OneToOne(() => Writer, (writer) => writer.avatar) @JoinColumn() writer!: Writer;
}

@Entity('tags')
class Tag {
  @PrimaryColumn() id!: number;
  @Column() name!: string;
  @ManyToMany(() => Post, (post) => post.tags) posts!: Post[];
  @RelationId((tag: Tag) => tag.posts) postIds!: number[];
  @VirtualColumn({ type: 'int', query: () => 'SELECT count(*)::int FROM remarks' }) remarkCount!: number;
}

@Entity('posts')
class Post {
  @PrimaryColumn() id!: number;
  @Column({ unique: true }) slug!: string;
  @Column() title!: string;
  @ManyToOne(() => Writer) author!: Writer | null;
  @ManyToMany(() => Topic) @JoinTable({ name: 'post_topics' }) topics!: Topic[];
  @ManyToMany(() => Tag, (tag) => tag.posts) @JoinTable({ name: 'post_tags' }) tags!: Tag[];
  @OneToMany(() => Remark, (remark) => remark.post) remarks!: Remark[];
}

@Entity('topics')
class Topic {
  @PrimaryColumn() id!: number;
  @Column() name!: string;
}

@Entity('remarks')
class Remark {
  @PrimaryColumn() id!: number;
  @Column() body!: string;
  @ManyToOne(() => Post, (post) => post.remarks) post!: Post;
  @ManyToOne(() => Writer) author!: Writer;
}

const entities = [Role, Writer, Avatar, Tag, Post, Topic, Remark];
const sql = `
  INSERT INTO roles VALUES (1, 'editor'), (2, 'guest');
  INSERT INTO writers (id, email, handle, name, "roleId")
    VALUES (1, 'Ann@Example.com', 'ann', 'Ann', 1), (2, 'bob@example.com', 'bob', 'Bob', 2), (3, 'c@example.com', 'cy', 'Cy', NULL);
  INSERT INTO posts VALUES (1, 'tea', 'Tea', 1), (2, 'coffee', 'Coffee', 3);
  INSERT INTO topics VALUES (1, 'hot'), (2, 'leaf'), (3, 'bean');
  INSERT INTO post_topics VALUES (1, 2), (1, 1), (2, 3);
  INSERT INTO tags VALUES (1, 'new');
  INSERT INTO remarks VALUES (1, 'Nice', 1, 2);`;

const { appOf, database } = ownApps();
const blogOf = (caches: (new () => object)[], orm: OrmOptions = {}) =>
  appOf(caches, { entities, sql, installExtensions: true, ...orm });

async function cacheWith<V>(options: Partial<CacheOptions>) {
  const Things = cacheOf<unknown, V>(options);
  const { app, ...rest } = await blogOf([Things]);
  return { cache: app.get(Things), ...rest };
}

describe.each(['event', 'version'] as const)('under the policy %s', (policy) => {
  it('loads a post by its slug with its relations, and follows each table behind it', async () => {
    const relations = { author: { avatar: true }, topics: true, remarks: { author: true } };
    const { cache, commit, dataSource } = await cacheWith<Post>({
      policy,
      watch: { entity: Post, by: 'slug' },
      relations,
    });
    const order = { topics: { id: 'ASC' }, remarks: { id: 'ASC' } } as const;
    const changes = [
      `UPDATE writers SET name = 'Anne' WHERE id = 1`,
      `UPDATE roles SET name = 'chief' WHERE id = 1`,
      `INSERT INTO avatars VALUES (1, 'ann.png', 1)`,
      `UPDATE topics SET name = 'warm' WHERE id = 1`,
      `DELETE FROM post_topics WHERE "topicsId" = 2`,
      `INSERT INTO post_topics VALUES (1, 2)`,
      `INSERT INTO remarks VALUES (2, 'Strong', 1, 1)`,
      `UPDATE roles SET name = 'visitor' WHERE id = 2`,
      `UPDATE writers SET "deletedAt" = now() WHERE id = 2`,
      `UPDATE writers SET "deletedAt" = NULL WHERE id = 2`,
      `DELETE FROM remarks WHERE id = 2`,
      `UPDATE posts SET "authorId" = NULL WHERE id = 1`,
      `UPDATE posts SET "authorId" = 2 WHERE id = 1`,
    ];
    const [first, other] = await cache.getMany(['tea', 'coffee']);
    let before = first;
    expect(before?.author?.role).toBeInstanceOf(Role);

    for (const change of changes) {
      await commit(change);
      const after = await cache.get('tea');
      const found = await dataSource.manager.findOne(Post, { where: { slug: 'tea' }, relations, order });
      expect([change, after]).toEqual([change, found]);
      expect([change, after]).not.toEqual([change, before]);
      before = after;
    }

    expect(await cache.read('coffee')).toMatchObject({ source: 'memory', value: other });
  });

  it('keeps a @RelationId and a @VirtualColumn fresh', async () => {
    const { cache, commit } = await cacheWith<Tag>({ policy, watch: Tag });
    expect(await cache.get(1)).toMatchObject({ postIds: [], remarkCount: 1 });
    expect((await cache.read(1)).source).toBe('memory');

    await commit('INSERT INTO post_tags VALUES (2, 1)');
    expect(await cache.get(1)).toMatchObject({ postIds: [2], remarkCount: 1 });

    await commit('DELETE FROM remarks');
    expect(await cache.get(1)).toEqual({ id: 1, name: 'new', postIds: [2], remarkCount: 0 });
  });
});

it('loads eager relations unasked, unless the watch leaves them out', async () => {
  const Whole = cacheOf({ name: 'whole', watch: Writer });
  const Named = cacheOf({ name: 'named', watch: { entity: Writer, columns: ['name'] } });
  const Asked = cacheOf({ name: 'asked', watch: { entity: Writer, columns: ['name'] }, relations: ['role'] });
  const { app, commit } = await blogOf([Whole, Named, Asked]);
  const roles = async () =>
    Promise.all([Whole, Named, Asked].map(async (one) => (await app.get(one).get(1))?.role));
  expect(await roles()).toEqual([{ id: 1, name: 'editor' }, undefined, { id: 1, name: 'editor' }]);

  await commit('UPDATE writers SET "roleId" = 2 WHERE id = 1');

  expect(await roles()).toEqual([{ id: 2, name: 'guest' }, undefined, { id: 2, name: 'guest' }]);
});

it('finds a row by a citext column in any case, and follows it in every case', async () => {
  const { cache, commit } = await cacheWith<Writer>({ watch: { entity: Writer, by: 'email' } });
  const names = async () =>
    (await cache.getMany(['ann@example.com', 'ANN@EXAMPLE.COM', 'Dee@example.com'])).map((one) => one?.name);
  expect(await names()).toEqual(['Ann', 'Ann', undefined]);

  await commit(`UPDATE writers SET name = 'Anne' WHERE id = 1`);
  expect(await names()).toEqual(['Anne', 'Anne', undefined]);

  await commit(`UPDATE writers SET email = 'dee@EXAMPLE.com' WHERE id = 1`);
  expect(await names()).toEqual([undefined, undefined, 'Anne']);
});

it('finds a row by a column that is unique among the rows that are not deleted, and warms such keys', async () => {
  const { cache, commit } = await cacheWith<Writer>({
    watch: { entity: Writer, by: 'handle' },
    warmup: { blocking: 10 },
  });
  expect(await cache.read('ann')).toMatchObject({ source: 'memory', value: { id: 1 } });

  await commit(
    `UPDATE writers SET "deletedAt" = now() WHERE id = 1; UPDATE writers SET handle = 'ann' WHERE id = 2`,
  );
  expect(await cache.get('ann')).toMatchObject({ id: 2 });

  await database().query(`DO $$ BEGIN EXECUTE format('DROP INDEX %I',
    (SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%(handle)%')); END $$`);
  await commit(`UPDATE writers SET handle = 'ann' WHERE id = 3`);
  await expect(cache.get('ann')).rejects.toThrow('Two rows of Writer have the same handle');
});

it.each([
  [{ watch: { entity: Post, by: 'title' } }, 'needs a load() method'],
  [
    { watch: Post, relations: ['author.posts'] },
    'Writer has no relation "posts" to load. It has: role, avatar.',
  ],
  [{ key: 'id', relations: ['author'] }, 'must watch an entity first'],
] as const)('refuses to boot with %j', async (options, message) => {
  await expect(cacheWith(options)).rejects.toThrow(message);
});

it("gives no loader a row from TypeORM's query cache, and leaves that cache to the application", async () => {
  const injected = () => dataSource.getRepository(Role).findOneBy({ id: 1 });
  abstract class HandWritten extends Cache<number, string | undefined> {
    override async load(_: readonly number[], { manager }: LoadContext<number>) {
      const inTransaction = await manager.transaction((inside) => inside.findOneBy(Role, { id: 1 }));
      return new Map([[1, `${(await injected())?.name} ${inTransaction?.name}`]]);
    }
    override async versions(_: readonly number[], { manager }: QueryContext) {
      return new Map([[1, (await manager.findOneByOrFail(Role, { id: 1 })).name]]);
    }
  }
  @Cached({ name: 'event', watch: Role })
  class ByEvent extends HandWritten {}
  @Cached({ name: 'version', watch: Role, policy: 'version' })
  class ByVersion extends HandWritten {}
  const defaults = (['event', 'version'] as const).map((policy) =>
    cacheOf({ name: `default-${policy}`, watch: Role, policy }),
  );
  const { app, commit, dataSource } = await blogOf([ByEvent, ByVersion, ...defaults], {
    cache: { alwaysEnabled: true, duration: 600_000 },
  });
  const names = async () => [
    await app.get(ByEvent).get(1),
    await app.get(ByVersion).get(1),
    ...(await Promise.all(defaults.map(async (one) => (await app.get(one).get(1))?.name))),
  ];
  await injected();
  await names();

  await commit(`UPDATE roles SET name = 'chief' WHERE id = 1`);

  expect(await names()).toEqual(['chief chief', 'chief chief', 'chief', 'chief']);
  expect(await injected()).toMatchObject({ name: 'editor' });
});

import {
  Column,
  type DataSource,
  Entity,
  type FindManyOptions,
  Index,
  JoinTable,
  ManyToMany,
  ManyToOne,
  PrimaryGeneratedColumn,
} from 'typeorm';

export const SIZE = { articles: 1_000, users: 200, tags: 50, pages: 20 };
const PAGE = 10;

@Entity('users')
export class User {
  @PrimaryGeneratedColumn() id!: number;
  @Column('text', { unique: true }) email!: string;
  @Column('text') name!: string;
  @Column('integer', { default: 0 }) revision!: number;
  @Column('timestamptz', { default: () => 'now()' }) createdAt!: Date;
}

@Entity('tags')
export class Tag {
  @PrimaryGeneratedColumn() id!: number;
  @Column('text') name!: string;
}

@Entity('articles')
export class Article {
  @PrimaryGeneratedColumn() id!: number;
  @Column('text', { unique: true }) slug!: string;
  @Column('text') title!: string;
  @Column('text') body!: string;
  @Column('integer', { default: 0 }) revision!: number;
  @Column('timestamptz', { default: () => 'now()' }) createdAt!: Date;
  @Index() @Column('integer') authorId!: number;
  @ManyToOne(() => User) author!: User;
  @ManyToMany(() => Tag) @JoinTable({ name: 'article_tags' }) tags!: Tag[];
}

export const SEED = `
  INSERT INTO users (email, name) SELECT n || '@example.com', 'User ' || n FROM generate_series(1, ${SIZE.users}) n;
  INSERT INTO tags (name) SELECT 'tag-' || n FROM generate_series(1, ${SIZE.tags}) n;
  INSERT INTO articles (slug, title, body, "authorId")
    SELECT 'article-' || n, 'Article ' || n, repeat('Some words. ', 80), n % ${SIZE.users} + 1
    FROM generate_series(1, ${SIZE.articles}) n;
  INSERT INTO article_tags SELECT id, (id + 7 * n) % ${SIZE.tags} + 1 FROM articles, generate_series(1, 3) n;
  ANALYZE`;

export interface Blog {
  article(slug: string): Promise<Article | null | undefined>;
  user(id: number): Promise<User | null | undefined>;
  articlesOf(authorId: number): Promise<Article[] | undefined>;
  feed(page: number): Promise<Article[] | undefined>;
}
export type Read = keyof Blog;

/** The blog with no cache, as every contender has it underneath. */
export class Queries implements Blog {
  /** How many reads have gone to Postgres. */
  readonly misses: Record<Read, number> = { article: 0, user: 0, articlesOf: 0, feed: 0 };

  constructor(readonly dataSource: DataSource) {}

  article(slug: string) {
    const options = { where: { slug }, relations: { author: true, tags: true } };
    return this.dataSource.manager.findOne(Article, { ...options, ...this.begin('article', slug) });
  }

  user(id: number) {
    return this.dataSource.manager.findOne(User, { where: { id }, ...this.begin('user', id) });
  }

  articlesOf(authorId: number) {
    const options = { where: { authorId }, order: { id: 'DESC' } } as const;
    return this.dataSource.manager.find(Article, { ...options, ...this.begin('articlesOf', authorId) });
  }

  feed(page: number) {
    const options = {
      relations: { author: true },
      order: { id: 'DESC' },
      skip: (page - 1) * PAGE,
      take: PAGE,
    } as const;
    return this.dataSource.manager.find(Article, { ...options, ...this.begin('feed', page) });
  }

  protected begin(read: Read, _key: string | number): Pick<FindManyOptions, 'cache'> {
    this.misses[read]++;
    return {};
  }
}

import { Column, Entity, JoinColumn, JoinTable, ManyToMany, ManyToOne, PrimaryColumn } from 'typeorm';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';

export const TAGGED_BLOG = `${BLOG_TABLES} ${BLOG_ROWS}
  CREATE TABLE tags (id integer PRIMARY KEY, name text NOT NULL);
  CREATE TABLE article_tags (article_id integer REFERENCES articles ON DELETE CASCADE, tag_id integer REFERENCES tags,
    PRIMARY KEY (article_id, tag_id));
  CREATE TABLE comments (id integer PRIMARY KEY, article_id integer NOT NULL REFERENCES articles, body text);
  INSERT INTO tags VALUES (1, 'hot'), (2, 'green'), (3, 'sweet');
  INSERT INTO article_tags VALUES (1, 1), (1, 2), (3, 3);
  INSERT INTO comments VALUES (1, 1, 'First');`;

@Entity('authors')
export class Author {
  @PrimaryColumn('integer') id!: number;
  @Column('text') email!: string;
  @Column('text') name!: string;
}

@Entity('tags')
export class Tag {
  @PrimaryColumn('integer') id!: number;
  @Column('text') name!: string;
}

@Entity('articles')
export class Article {
  @PrimaryColumn('integer') id!: number;
  @Column('text') slug!: string;
  @Column('text') title!: string;

  @ManyToOne(() => Author)
  @JoinColumn({ name: 'author_id' })
  author!: Author;

  @ManyToMany(() => Tag)
  @JoinTable({
    name: 'article_tags',
    joinColumn: { name: 'article_id' },
    inverseJoinColumn: { name: 'tag_id' },
  })
  tags!: Tag[];
}

export const BLOG_ENTITIES = [Author, Tag, Article];

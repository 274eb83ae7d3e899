import { Column, Entity, PrimaryColumn } from 'typeorm';
import { Terms } from './terms.entity.js';

@Entity('products')
export class Product extends Terms {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('bigint', { name: 'shop_id' })
  shopId!: string;

  @Column('bigint', { name: 'category_id', nullable: true })
  categoryId!: string | null;

  /** The categories that it is in besides its first. */
  @Column('bigint', { name: 'other_category_ids', array: true, nullable: true })
  otherCategoryIds!: string[] | null;

  @Column('text', { array: true, nullable: true })
  tags!: string[] | null;

  /** Unique in its shop. */
  @Column('text', { nullable: true })
  handle!: string | null;

  @Column('text', { name: 'source_id', nullable: true })
  sourceId!: string | null;

  @Column('text')
  name!: string;

  @Column('text', { nullable: true })
  description!: string | null;

  @Column('text', { nullable: true })
  currency!: string | null;

  @Column('text', { array: true, nullable: true })
  pictures!: string[] | null;

  @Column('jsonb', { nullable: true })
  specification!: object | null;

  @Column('text', { nullable: true })
  service!: string | null;

  @Column('text', { nullable: true })
  color!: string | null;

  @Column('text', { nullable: true })
  size!: string | null;

  /** What a shopper picks from, in order. A variant that leaves an option out comes in any of its values. */
  @Column('jsonb', { nullable: true })
  options!: { name: string; values: string[] }[] | null;

  /** The products that a grouped product is made of. */
  @Column('bigint', { name: 'member_ids', array: true, nullable: true })
  memberIds!: string[] | null;

  /** Higher is hotter. It orders the warm-up and appears in no public answer. */
  @Column('bigint', { nullable: true })
  popularity!: string | null;

  @Column('boolean')
  published!: boolean;

  /** False: reachable by its address, but in no list or search. */
  @Column('boolean')
  listed!: boolean;

  /** True: found by a search, but in no other list. */
  @Column('boolean', { name: 'search_only' })
  searchOnly!: boolean;

  @Column('boolean', { name: 'is_sample' })
  isSample!: boolean;
}

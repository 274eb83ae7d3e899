import { Column, Entity, PrimaryColumn } from 'typeorm';

/** Ids and amounts are strings, as pg gives them, so that they stay exact. */
@Entity('products')
export class Product {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('bigint', { name: 'shop_id' })
  shopId!: string;

  @Column('bigint', { name: 'category_id', nullable: true })
  categoryId!: string | null;

  /** Unique in its shop. */
  @Column('text', { nullable: true })
  handle!: string | null;

  @Column('text', { name: 'source_id', nullable: true })
  sourceId!: string | null;

  @Column('text', { nullable: true })
  sku!: string | null;

  @Column('text')
  name!: string;

  @Column('text', { nullable: true })
  description!: string | null;

  /** The lowest, where there are variants. */
  @Column('numeric')
  price!: string;

  @Column('numeric', { name: 'compare_at_price', nullable: true })
  compareAtPrice!: string | null;

  @Column('text', { nullable: true })
  currency!: string | null;

  /** Null when stock is not tracked. */
  @Column('integer', { nullable: true })
  stock!: number | null;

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

  /** Higher is hotter. It orders the warm-up and appears in no public answer. */
  @Column('bigint', { nullable: true })
  popularity!: string | null;

  @Column('boolean')
  published!: boolean;

  @Column('boolean', { name: 'is_sample' })
  isSample!: boolean;
}

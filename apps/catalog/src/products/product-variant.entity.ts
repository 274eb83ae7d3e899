import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('product_variants')
export class ProductVariant {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('bigint', { name: 'product_id' })
  productId!: string;

  @Column('text', { nullable: true })
  sku!: string | null;

  /** Such as `{ "Color": "Sage", "Size": "M" }`. */
  @Column('jsonb', { nullable: true })
  options!: object | null;

  @Column('numeric')
  price!: string;

  @Column('numeric', { name: 'compare_at_price', nullable: true })
  compareAtPrice!: string | null;

  /** Null when the product's stock counts, or none is tracked. */
  @Column('integer', { nullable: true })
  stock!: number | null;

  @Column('text', { nullable: true })
  picture!: string | null;
}

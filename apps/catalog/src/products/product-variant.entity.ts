import { Column, Entity, PrimaryColumn } from 'typeorm';
import { Terms } from './terms.entity.js';

@Entity('product_variants')
export class ProductVariant extends Terms {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('bigint', { name: 'product_id' })
  productId!: string;

  /** Such as `{ "Color": "Sage", "Size": "M" }`. */
  @Column('jsonb', { nullable: true })
  options!: object | null;

  @Column('text', { nullable: true })
  picture!: string | null;
}

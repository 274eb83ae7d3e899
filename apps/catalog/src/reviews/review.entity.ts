import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('reviews')
export class Review {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('bigint', { name: 'product_id' })
  productId!: string;

  /** From 1 to 5. */
  @Column('smallint')
  rating!: number;

  @Column('text', { nullable: true })
  body!: string | null;

  @Column('timestamptz', { name: 'created_at' })
  createdAt!: Date;
}

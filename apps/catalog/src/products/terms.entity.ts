import { Column } from 'typeorm';

/** The columns that products and variants share. Amounts are strings, as pg gives them, so that they stay exact. */
export abstract class Terms {
  @Column('text', { nullable: true })
  sku!: string | null;

  /** The regular price. A product's is the lowest of its variants', where it has any. */
  @Column('numeric')
  price!: string;

  @Column('numeric', { name: 'compare_at_price', nullable: true })
  compareAtPrice!: string | null;

  @Column('numeric', { name: 'sale_price', nullable: true })
  salePrice!: string | null;

  @Column('timestamptz', { name: 'sale_starts_at', nullable: true })
  saleStartsAt!: Date | null;

  @Column('timestamptz', { name: 'sale_ends_at', nullable: true })
  saleEndsAt!: Date | null;

  /** Null when stock is not tracked. A variant then draws on its product's. */
  @Column('integer', { nullable: true })
  stock!: number | null;

  /** Not available, whatever the stock. */
  @Column('boolean', { name: 'sold_out' })
  soldOut!: boolean;
}

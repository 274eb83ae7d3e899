import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('shops')
export class Shop {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('text')
  name!: string;

  @Column('smallint', { nullable: true })
  level!: number | null;

  /** From 0 to 1. */
  @Column('numeric', { name: 'good_comment_rate', nullable: true })
  goodCommentRate!: string | null;

  /** Takes the imports that name no shop. */
  @Column('boolean', { name: 'is_default' })
  isDefault!: boolean;

  /** The first real import removes the sample. */
  @Column('boolean', { name: 'is_sample' })
  isSample!: boolean;
}

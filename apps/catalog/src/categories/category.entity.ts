import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('categories')
export class Category {
  @PrimaryColumn('bigint')
  id!: string;

  @Column('text')
  name!: string;

  @Column('bigint', { name: 'parent_id', nullable: true })
  parentId!: string | null;

  /** The first real import removes the sample. */
  @Column('boolean', { name: 'is_sample' })
  isSample!: boolean;
}

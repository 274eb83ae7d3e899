import { Column, CreateDateColumn, DeleteDateColumn, Entity, PrimaryColumn } from 'typeorm';

@Entity()
export class Profile {
  @PrimaryColumn('uuid') userId!: string;
  @Column('text') displayName!: string;
  /** Not selected, so it reaches neither the cache nor an answer. */
  @Column('text', { select: false }) emailAddress?: string;
  @CreateDateColumn({ type: 'timestamptz' }) joinedAt!: Date;
  @DeleteDateColumn({ type: 'timestamptz' }) deletedAt!: Date | null;
}

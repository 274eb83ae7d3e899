import { Exclude } from 'class-transformer';
import { Column, CreateDateColumn, DeleteDateColumn, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
import { Team } from './team.entity.js';

@Entity()
export class Profile {
  @PrimaryColumn('uuid') userId!: string;
  @Column('text', { unique: true }) handle!: string;
  @Column('text') displayName!: string;
  /** The application gets it from the cache, but it reaches neither an answer nor Redis. */
  @Exclude() @Column('text') emailAddress!: string;
  @ManyToOne(() => Team, { eager: true }) team!: Team | null;
  @CreateDateColumn({ type: 'timestamptz' }) joinedAt!: Date;
  @DeleteDateColumn({ type: 'timestamptz' }) deletedAt!: Date | null;
}

import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity()
export class Team {
  @PrimaryColumn('integer') id!: number;
  @Column('text') name!: string;
}

import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity()
export class Setting {
  @PrimaryColumn('text') name!: string;
  @Column('jsonb') value!: unknown;
}

import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('items')
export class Item {
  @PrimaryColumn('integer') id!: number;
  @Column('integer', { default: 10 }) price!: number;
  @Column('integer', { default: 0 }) views!: number;
  @Column('boolean', { default: true }) listed!: boolean;
  @Column('integer', { nullable: true }) makerId!: number | null;
  @Column('json', { nullable: true }) notes!: object | null;
}

@Entity('makers')
export class Maker {
  @PrimaryColumn('integer') id!: number;
  @Column('text') name!: string;
}

@Entity('parts')
export class Part {
  @PrimaryColumn('integer') id!: number;
  @Column('integer') itemId!: number;
}

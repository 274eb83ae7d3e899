import { DataSource } from 'typeorm';
import { Tables1798761600000 } from './migrations/1798761600000-tables.js';
import { Preheat1798761600001 } from './migrations/1798761600001-preheat.js';
import { Profile } from './profiles/profile.entity.js';
import { Team } from './profiles/team.entity.js';
import { Setting } from './settings/setting.entity.js';

export const dataSource = new DataSource({
  type: 'postgres',
  url: process.env.DATABASE_URL,
  entities: [Profile, Team, Setting],
  migrations: [Tables1798761600000, Preheat1798761600001],
});

import { preheatMigration } from 'nestjs-preheat';
import { ProfileCache } from '../profiles/profile.cache.js';
import { SettingCache } from '../settings/setting.cache.js';

export class Preheat1798761600001 extends preheatMigration([ProfileCache, SettingCache]) {}

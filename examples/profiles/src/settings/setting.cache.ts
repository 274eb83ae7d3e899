import { Cache, Cached } from 'nestjs-preheat';
import { Setting } from './setting.entity.js';

/** Few rows that are read all the time: they are loaded before the instance is ready, and only a change reloads one. */
@Cached({ name: 'setting', watch: Setting, pinned: true, warmup: { blocking: 1_000 } })
export class SettingCache extends Cache<string, Setting> {}

import { Cache, Cached } from 'nestjs-preheat';
import { Profile } from './profile.entity.js';

/** People must see their own edit at once, so each read checks the row's version. */
@Cached({ name: 'profile', watch: Profile, policy: 'version' })
export class ProfileCache extends Cache<string, Profile> {}

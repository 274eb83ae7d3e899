import { Cache, Cached } from 'nestjs-preheat';
import { Profile } from './profile.entity.js';

/** A profile by its handle, with its team. A change to either table reaches it. */
@Cached({ name: 'profile', watch: { entity: Profile, by: 'handle' } })
export class ProfileCache extends Cache<string, Profile> {}

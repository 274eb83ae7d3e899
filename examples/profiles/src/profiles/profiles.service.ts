import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { CachedMethod } from 'nestjs-preheat';
import { Repository } from 'typeorm';
import { ProfileCache } from './profile.cache.js';
import { Profile } from './profile.entity.js';

@Injectable()
export class ProfilesService {
  constructor(
    @InjectRepository(Profile) private readonly repository: Repository<Profile>,
    private readonly profiles: ProfileCache,
  ) {}

  async signatureOf(handle: string): Promise<string | undefined> {
    const profile = await this.profiles.get(handle);
    return profile && `${profile.displayName} <${profile.emailAddress}>`;
  }

  /** The result is kept until a row that it read changes, so no write has to invalidate it. */
  @CachedMethod({ ttl: '10m' })
  async namesIn(teamId: number): Promise<string[]> {
    const members = await this.repository.findBy({ team: { id: teamId } });
    return members.map(({ displayName }) => displayName).sort();
  }
}

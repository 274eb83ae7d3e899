import { Test } from '@nestjs/testing';
import { getRepositoryToken } from '@nestjs/typeorm';
import { PreheatTestingModule } from 'nestjs-preheat/testing';
import { ProfileCache } from './profile.cache.js';
import { Profile } from './profile.entity.js';
import { ProfilesService } from './profiles.service.js';

it('reads profiles from the mocked repository, through the caches', async () => {
  const ann = { handle: 'ann', displayName: 'Ann', emailAddress: 'ann@example.com' };
  const repository = { findBy: async () => [ann] };
  const module = await Test.createTestingModule({
    imports: [PreheatTestingModule.forRoot()],
    providers: [
      ProfilesService,
      ProfileCache,
      { provide: getRepositoryToken(Profile), useValue: repository },
    ],
  }).compile();
  const service = module.get(ProfilesService);

  expect(await service.signatureOf('ann')).toBe('Ann <ann@example.com>');
  expect(await service.signatureOf('bob')).toBeUndefined();
  expect(await service.namesIn(1)).toEqual(['Ann']);
});

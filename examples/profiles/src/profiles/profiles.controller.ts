import { Controller, Get, Param } from '@nestjs/common';
import { SendAnswer } from 'nestjs-preheat';
import { ProfileCache } from './profile.cache.js';

@Controller('profiles')
export class ProfilesController {
  constructor(private readonly profiles: ProfileCache) {}

  @Get(':userId')
  @SendAnswer({ noStore: true })
  find(@Param('userId') userId: string) {
    return this.profiles.read(userId);
  }
}

import { Controller, Get, Param, ParseIntPipe } from '@nestjs/common';
import { SendAnswer } from 'nestjs-preheat';
import { ProfileCache } from './profile.cache.js';
import { ProfilesService } from './profiles.service.js';

@Controller()
export class ProfilesController {
  constructor(
    private readonly profiles: ProfileCache,
    private readonly service: ProfilesService,
  ) {}

  @Get('profiles/:handle')
  @SendAnswer()
  find(@Param('handle') handle: string) {
    return this.profiles.read(handle);
  }

  @Get('teams/:id/names')
  names(@Param('id', ParseIntPipe) id: number) {
    return this.service.namesIn(id);
  }
}

import { Controller, Get, Param } from '@nestjs/common';
import { SendAnswer } from 'nestjs-preheat';
import { SettingCache } from './setting.cache.js';

@Controller('settings')
export class SettingsController {
  constructor(private readonly settings: SettingCache) {}

  /** Public, with no guard or pipe, so a hit can be answered straight from the socket. */
  @Get(':name')
  @SendAnswer({ lane: true })
  find(@Param('name') name: string) {
    return this.settings.read(name);
  }
}

import { Controller, Get, Param } from '@nestjs/common';
import { SendAnswer } from 'nestjs-preheat';
import { SettingCache } from './setting.cache.js';

@Controller('settings')
export class SettingsController {
  constructor(private readonly settings: SettingCache) {}

  @Get(':name')
  @SendAnswer()
  find(@Param('name') name: string) {
    return this.settings.read(name);
  }
}

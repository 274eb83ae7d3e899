import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { TypeOrmModule } from '@nestjs/typeorm';
import { PreheatModule } from 'nestjs-preheat';
import { dataSource } from './data-source.js';
import {
  CacheAdminController,
  DashboardController,
  WarmupsController,
} from './operations/admin.controllers.js';
import { ReadyController } from './operations/ready.controller.js';
import { ProfileCache } from './profiles/profile.cache.js';
import { Profile } from './profiles/profile.entity.js';
import { ProfilesController } from './profiles/profiles.controller.js';
import { ProfilesService } from './profiles/profiles.service.js';
import { SettingCache } from './settings/setting.cache.js';
import { SettingsController } from './settings/settings.controller.js';

@Module({
  imports: [
    TypeOrmModule.forRoot({ ...dataSource.options, migrationsRun: true }),
    TypeOrmModule.forFeature([Profile]),
    PreheatModule.forRoot({ queries: true, redis: process.env.REDIS_URL }),
    TerminusModule,
  ],
  providers: [ProfileCache, ProfilesService, SettingCache],
  controllers: [
    ProfilesController,
    SettingsController,
    ReadyController,
    DashboardController,
    CacheAdminController,
    WarmupsController,
  ],
})
export class AppModule {}

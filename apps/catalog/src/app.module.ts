import { type DynamicModule, Module } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import { TypeOrmModule } from '@nestjs/typeorm';
import { PreheatModule } from 'nestjs-preheat';
import type { DataSource } from 'typeorm';
import { WarmupsModule } from './admin/warmups.module.js';
import { OperationsModule } from './admin/operations.module.js';
import { CatalogModule } from './catalog.module.js';
import type { Config } from './config.js';
import { HealthModule } from './health/health.module.js';
import { HttpModule } from './http/http.module.js';
import { ImportModule } from './import/import.module.js';
import { preheatOptions } from './preheat-options.js';

@Module({})
export class AppModule {
  /** `dataSource` is connected and migrated already. */
  static register(config: Config, dataSource: DataSource): DynamicModule {
    return {
      module: AppModule,
      global: true,
      imports: [
        TypeOrmModule.forRootAsync({
          useFactory: () => dataSource.options,
          dataSourceFactory: () => Promise.resolve(dataSource),
        }),
        ScheduleModule.forRoot(),
        PreheatModule.forRoot(preheatOptions(config)),
        HealthModule,
        HttpModule.register({
          adminToken: config.ADMIN_TOKEN,
          metricsToken: config.METRICS_TOKEN,
          corsOrigins: config.CORS_ORIGINS,
        }),
        CatalogModule,
        WarmupsModule,
        OperationsModule,
        ImportModule,
      ],
    };
  }
}

import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { PAGE_HEADERS, problemPage } from '../storefront/templates.js';
import { HttpSettings } from './http-settings.js';
import { ProblemFilter } from './problem.filter.js';

/** Global, so that any controller can use `@AdminOnly`. A global guard, pipe or interceptor would close the fast lane. */
@Module({})
export class HttpModule {
  static register(settings: HttpSettings): DynamicModule {
    return {
      module: HttpModule,
      global: true,
      providers: [
        { provide: HttpSettings, useValue: settings },
        { provide: APP_FILTER, useValue: new ProblemFilter({}, { headers: PAGE_HEADERS, problemPage }) },
      ],
      exports: [HttpSettings],
    };
  }
}

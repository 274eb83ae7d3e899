import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE, DiscoveryModule } from '@nestjs/core';
import { AnswerWriters } from './answer-writer.js';
import { HttpSettings } from './http-settings.js';
import { ProblemFilter } from './problem.filter.js';
import { ShortCut } from './short-cut.js';
import { validationPipe } from './validation.pipe.js';

/** Global, so that any controller can use `@ReadRoute`, `@AdminOnly` and `@Body({ schema })`. */
@Module({})
export class HttpModule {
  static register(settings: HttpSettings): DynamicModule {
    return {
      module: HttpModule,
      global: true,
      imports: [DiscoveryModule],
      providers: [
        { provide: HttpSettings, useValue: settings },
        { provide: APP_FILTER, useClass: ProblemFilter },
        { provide: APP_PIPE, useValue: validationPipe },
        AnswerWriters,
        ShortCut,
      ],
      exports: [HttpSettings, AnswerWriters],
    };
  }
}

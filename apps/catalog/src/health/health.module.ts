import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { HealthController } from './health.controller.js';
import { Admission } from './admission.js';

@Module({
  // A probe that fails during a warm-up or a drain is no error to log.
  imports: [TerminusModule.forRoot({ logger: false })],
  controllers: [HealthController],
  providers: [Admission],
})
export class HealthModule {}

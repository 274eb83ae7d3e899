import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { HealthController } from './health.controller.js';
import { Traffic } from './traffic.js';

@Module({
  // A probe that fails during a warm-up or a drain is no error to log.
  imports: [TerminusModule.forRoot({ logger: false })],
  controllers: [HealthController],
  providers: [Traffic],
})
export class HealthModule {}

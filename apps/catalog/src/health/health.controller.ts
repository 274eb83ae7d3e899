import { Controller, Get, Header, Res, ServiceUnavailableException } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { HealthCheckService, HealthIndicatorService } from '@nestjs/terminus';
import type { FastifyReply } from 'fastify';
import { PreheatHealthIndicator } from 'nestjs-preheat';
import { Admission } from './admission.js';

/** The probes send their own replies. Nest keeps any request whose result it sends until a full garbage collection. */
@Controller('health')
@ApiTags('Health')
export class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly preheat: PreheatHealthIndicator,
    private readonly admission: Admission,
  ) {}

  @Get('live')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Whether the process runs' })
  @ApiResponse({ status: 200, description: 'Always, from the moment the port opens.' })
  live(@Res() reply: FastifyReply): void {
    void reply.send({ status: 'ok' });
  }

  @Get('ready')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Whether to send it traffic' })
  @ApiResponse({ status: 200, description: 'The hot set is in memory. The body says what is degraded.' })
  @ApiResponse({ status: 503, description: 'Starting, warming up or draining. The body shows the progress.' })
  async ready(@Res() reply: FastifyReply): Promise<void> {
    try {
      void reply.send(await this.health.check([() => this.preheat.check(), () => this.checkAdmission()]));
    } catch (error) {
      // If it were rethrown, it would become a problem document and lose its details.
      if (!(error instanceof ServiceUnavailableException)) throw error;
      void reply.status(error.getStatus()).send(error.getResponse());
    }
  }

  private checkAdmission() {
    const { refusal } = this.admission;
    const indicator = this.indicators.check('service');
    return refusal === undefined ? indicator.up() : indicator.down({ message: refusal });
  }
}

import {
  applyDecorators,
  type CanActivate,
  type ExecutionContext,
  Injectable,
  NotFoundException,
  UnauthorizedException,
  UseGuards,
  UsePipes,
} from '@nestjs/common';
import { ApiBearerAuth } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { bearsToken } from './bearer.js';
import { HttpSettings } from './http-settings.js';
import { ApiProblems } from './openapi.js';
import { validationPipe } from './validation.pipe.js';

/** Lets through requests that bear the admin token, and keeps their answers out of every cache. */
@Injectable()
export class AdminGuard implements CanActivate {
  constructor(protected readonly settings: HttpSettings) {}

  canActivate(context: ExecutionContext): boolean {
    this.admit(context.switchToHttp().getResponse<FastifyReply>());
    return true;
  }

  /** Throws unless the request bears the token. */
  admit({ request, raw: response }: FastifyReply): void {
    const { adminToken } = this.settings;
    if (!adminToken)
      throw new NotFoundException('The admin routes are off. Set ADMIN_TOKEN to turn them on.');

    if (!bearsToken(request.headers, adminToken)) {
      throw new UnauthorizedException('Send the admin token as "Authorization: Bearer <token>".');
    }
    response.setHeader('Cache-Control', 'no-store');
  }
}

/** Guards a controller or a route with the admin token, checks its input, and says so in the OpenAPI document. */
export const AdminOnly = () =>
  applyDecorators(
    UseGuards(AdminGuard),
    UsePipes(validationPipe),
    ApiBearerAuth(),
    ApiProblems({ 401: 'The admin token is missing or wrong.' }),
  );

import type { IncomingMessage } from 'node:http';
import { hostname } from 'node:os';
import { type CanActivate, type ExecutionContext, Injectable, UnauthorizedException } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { bearsToken } from '../http/bearer.js';
import { HttpSettings } from '../http/http-settings.js';

const LOOPBACK = /^(::1|(::ffff:)?127\.\d+\.\d+\.\d+)$/;
/** A proxy on this machine connects from loopback too, but for someone else. */
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via'];

/** With no such header, nginx still shows by its HTTP/1.0, and most other proxies by the site's name. */
const isLocal = ({ socket, headers, httpVersion }: IncomingMessage) =>
  LOOPBACK.test(socket.remoteAddress ?? '') &&
  !PROXY_HEADERS.some((name) => name in headers) &&
  httpVersion !== '1.0' &&
  namesThisMachine(headers.host);

function namesThisMachine(host = ''): boolean {
  const name = host.toLowerCase().replace(/:\d+$|[[\]]/g, '');
  return LOOPBACK.test(name) || ['localhost', '0.0.0.0', '::', hostname().toLowerCase()].includes(name);
}

/** Metrics show a shop's traffic, so they are for this machine and for whoever has a token. */
@Injectable()
export class MetricsGuard implements CanActivate {
  constructor(private readonly settings: HttpSettings) {}

  canActivate(context: ExecutionContext): boolean {
    const { raw: request } = context.switchToHttp().getRequest<FastifyRequest>();
    const { metricsToken, adminToken } = this.settings;
    if (isLocal(request) || [metricsToken, adminToken].some((token) => bearsToken(request.headers, token)))
      return true;
    throw new UnauthorizedException('Send METRICS_TOKEN or ADMIN_TOKEN as "Authorization: Bearer <token>".');
  }
}

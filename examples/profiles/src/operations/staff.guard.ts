import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';

const digest = (text: string) => hash('sha256', text, 'buffer');

/** Stands for whatever guard your application already has. With no STAFF_TOKEN it lets nobody in. */
@Injectable()
export class StaffGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const token = process.env.STAFF_TOKEN;
    const { authorization = '' } = context.switchToHttp().getRequest<IncomingMessage>().headers;
    return Boolean(token) && timingSafeEqual(digest(authorization), digest(`Bearer ${token}`));
  }
}

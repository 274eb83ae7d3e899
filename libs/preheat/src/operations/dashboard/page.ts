import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  ForbiddenException,
  type HttpException,
  Injectable,
  UnauthorizedException,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';

/** Sends the dashboard's page, which holds no data. */
@Injectable()
export class DashboardPage {
  constructor(private readonly host: HttpAdapterHost) {}

  async send(reply: unknown, status: number): Promise<void> {
    const { httpAdapter } = this.host;
    const { PAGE } = await import('./page.built.js');
    // A guard may have sent the browser to the application's own sign-in.
    if (httpAdapter.isHeadersSent(reply)) return;
    httpAdapter.setHeader(reply, 'Content-Type', 'text/html; charset=utf-8');
    httpAdapter.setHeader(reply, 'Content-Security-Policy', PAGE.policy);
    httpAdapter.setHeader(reply, 'X-Content-Type-Options', 'nosniff');
    httpAdapter.setHeader(reply, 'Cache-Control', 'no-store');
    httpAdapter.reply(reply, PAGE.html, status);
  }
}

/** A browser cannot send a token with an address. So the guard's refusal has the page as its body, which asks for one. */
@Catch(UnauthorizedException, ForbiddenException)
export class SignInFilter implements ExceptionFilter {
  constructor(private readonly page: DashboardPage) {}

  catch(refusal: HttpException, host: ArgumentsHost): Promise<void> {
    return this.page.send(host.switchToHttp().getResponse(), refusal.getStatus());
  }
}

import {
  BadRequestException,
  Body,
  ConflictException,
  Get,
  HttpCode,
  Inject,
  NotFoundException,
  Param,
  Post,
  Put,
  Query,
  UseInterceptors,
} from '@nestjs/common';
import { SetupError } from '../../errors.js';
import { ALL_CACHES } from '../../freshness/switches.js';
import { Doctor } from '../doctor/doctor.js';
import type { Finding } from '../doctor/finding.js';
import { MAX_INVALIDATED_KEYS } from '../../freshness/change-log.js';
import { HttpErrorsInterceptor } from '../../http/http-errors.interceptor.js';
import { z } from '../../zod.js';
import type { Explanation } from './explanation.js';
import { NoStore } from './no-store.js';
import { PreheatAdmin, type Status, UnknownCacheError } from './preheat-admin.js';

const invalidation = z.union([
  z
    .strictObject({ keys: z.array(z.unknown()).min(1).max(MAX_INVALIDATED_KEYS) })
    .transform(({ keys }) => keys),
  z.strictObject({ all: z.literal(true) }).transform(() => 'all' as const),
]);

const switchBody = z.strictObject({ enabled: z.boolean() });

/**
 * The operator's routes. They check no credentials, so the application does not boot unless they have a guard:
 *
 *     @Controller('admin') @UseGuards(StaffGuard) class CacheAdmin extends PreheatAdminController {}
 */
@UseInterceptors(new HttpErrorsInterceptor())
export abstract class PreheatAdminController {
  // Injected as properties, which leaves the constructor to the subclass.
  @Inject(PreheatAdmin) private readonly preheatAdmin!: PreheatAdmin;
  @Inject(Doctor) private readonly preheatDoctor!: Doctor;

  @Get('status')
  @NoStore()
  status(): Promise<Status> {
    return this.preheatAdmin.status();
  }

  @Get('doctor')
  @NoStore()
  async doctor(): Promise<{ findings: Finding[] }> {
    return { findings: await this.preheatDoctor.examine() };
  }

  @Get('caches/:cache/explain')
  @NoStore()
  explain(@Param('cache') cache: string, @Query('key') key: unknown): Promise<Explanation> {
    if (typeof key !== 'string') throw new BadRequestException('Name one key, as in ?key=42.');
    return this.preheatAdmin.explain(cache, key).catch(refuse);
  }

  @Post('caches/:cache/invalidate')
  @HttpCode(204)
  invalidate(@Param('cache') cache: string, @Body() body: unknown): Promise<void> {
    const { data: keys } = invalidation.safeParse(body);
    if (!keys) {
      throw new BadRequestException(
        `Send { "keys": [...] } with 1 to ${MAX_INVALIDATED_KEYS} keys, or { "all": true }.`,
      );
    }
    return this.preheatAdmin.invalidate(cache, keys).catch(refuse);
  }

  @Put('caches/:cache/switch')
  switchCache(@Param('cache') cache: string, @Body() body: unknown): Promise<Pick<Status, 'switchedOff'>> {
    const { data } = switchBody.safeParse(body);
    if (!data) throw new BadRequestException('Send { "enabled": false } or { "enabled": true }.');
    return this.preheatAdmin.setEnabled(cache, data.enabled).catch(refuse);
  }

  @Put('switch')
  switchAll(@Body() body: unknown): Promise<Pick<Status, 'switchedOff'>> {
    return this.switchCache(ALL_CACHES, body);
  }
}

function refuse(error: unknown): never {
  if (error instanceof UnknownCacheError) throw new NotFoundException(error.message);
  throw error instanceof SetupError ? new ConflictException(error.message) : error;
}

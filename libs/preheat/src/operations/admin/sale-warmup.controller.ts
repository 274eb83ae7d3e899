import {
  BadRequestException,
  Body,
  Delete,
  Get,
  HttpCode,
  Inject,
  NotFoundException,
  Param,
  Post,
  UseInterceptors,
} from '@nestjs/common';
import { HttpErrorsInterceptor } from '../../http/http-errors.interceptor.js';
import { InvalidSaleError, type SaleRequest } from '../../warmup/sale/sale-request.js';
import { SaleWarmup } from '../../warmup/sale/sale-warmup.js';
import type { SaleJob } from '../../warmup/sale/sale.js';
import { NoStore } from './no-store.js';

/**
 * `SaleWarmup` over HTTP, on Express or Fastify. It has neither a path nor a guard until you give them:
 *
 *     @Controller('admin/warmups')
 *     @UseGuards(AdminGuard)
 *     export class WarmupsController extends SaleWarmupController {}
 */
@UseInterceptors(new HttpErrorsInterceptor())
export abstract class SaleWarmupController {
  @Inject(SaleWarmup) private readonly sales!: SaleWarmup;

  @Post()
  @HttpCode(202)
  @NoStore()
  start(@Body() request: SaleRequest): Promise<SaleJob> {
    return answer(this.sales.start(request));
  }

  @Get()
  @NoStore()
  list(): Promise<SaleJob[]> {
    return answer(this.sales.list());
  }

  @Get(':id')
  @NoStore()
  find(@Param('id') id: string): Promise<SaleJob> {
    return answer(this.sales.find(id));
  }

  @Delete(':id')
  @NoStore()
  cancel(@Param('id') id: string): Promise<SaleJob> {
    return answer(this.sales.cancel(id));
  }
}

async function answer<T>(work: Promise<T | undefined>): Promise<T> {
  const result = await work.catch((cause: unknown) => {
    throw cause instanceof InvalidSaleError ? new BadRequestException(cause.message) : cause;
  });
  if (result === undefined) throw new NotFoundException('No warm-up has this id.');
  return result;
}

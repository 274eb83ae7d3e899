import { Body, Controller, Headers, HttpCode, Post } from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { AdminOnly } from '../http/admin.guard.js';
import { InvalidInputError } from '../http/faults.js';
import { ApiProblems } from '../http/openapi.js';
import { Stock } from './stock.js';
import {
  type StockAnswer,
  stockAnswerSchema,
  type StockRequest,
  stockRequestSchema,
} from './stock.schemas.js';

const MAX_KEY_LENGTH = 255;

@Controller('admin/stock')
@ApiTags('Admin')
@AdminOnly()
export class StockController {
  constructor(private readonly stock: Stock) {}

  @Post()
  @HttpCode(200)
  @ApiOperation({ summary: 'Raise or lower stock: all of the changes or none, and never below zero' })
  @ApiHeader({
    name: 'idempotency-key',
    required: false,
    description: 'A request that repeats it within a day gets the first answer, and changes nothing.',
  })
  @ApiResponse({ status: 200, description: 'The new counts.', standardSchema: stockAnswerSchema })
  @ApiProblems({
    400: 'A change is malformed, or does not name exactly one stock.',
    409: 'A stock would fall below zero, or is marked as sold out. Nothing was changed.',
    422: 'The Idempotency-Key was used for other changes.',
    503: 'The database is busy or out of reach. The detail says whether a write may have happened.',
  })
  change(
    @Body({ schema: stockRequestSchema }) { changes }: StockRequest,
    @Headers('idempotency-key') idempotencyKey?: string,
  ): Promise<StockAnswer> {
    if (idempotencyKey === '' || (idempotencyKey?.length ?? 0) > MAX_KEY_LENGTH) {
      const message = `must have 1 to ${MAX_KEY_LENGTH} characters`;
      throw new InvalidInputError({ field: 'Idempotency-Key', message });
    }
    return this.stock.change({ changes, idempotencyKey });
  }
}

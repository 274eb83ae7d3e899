import { Body, Controller, Delete, Get, HttpCode, Param, Post, Query, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { type Choice, type SaleJob, SaleWarmup } from 'nestjs-preheat';
import { z } from 'zod';
import { AdminOnly } from '../http/admin.guard.js';
import { NoSuchRecordError } from '../http/faults.js';
import { parseId } from '../http/ids.js';
import { ApiProblems } from '../http/openapi.js';
import { ProductGroups } from './product-groups.js';
import { ProductSales } from './product-sales.js';
import {
  choiceSchema,
  type ChoicesQuery,
  choicesQuerySchema,
  type WarmupRequest,
  warmupRequestSchema,
  warmupSchema,
} from './warmup.schemas.js';

export const WARMUPS_PATH = '/admin/warmups';

const ABSENT = 'No warm-up has this id.';
const AnswersJob = (status: number) =>
  ApiResponse({ status, description: 'The job.', standardSchema: warmupSchema });

@Controller(WARMUPS_PATH)
@ApiTags('Admin')
@AdminOnly()
@ApiProblems({ 503: 'The database is out of reach.' })
export class WarmupsController {
  constructor(
    private readonly productSales: ProductSales,
    private readonly sales: SaleWarmup,
    private readonly groups: ProductGroups,
  ) {}

  @Post()
  @HttpCode(202)
  @ApiOperation({ summary: 'Warm products for a sale, now or later' })
  @AnswersJob(202)
  @ApiProblems({ 400: 'A field is invalid. No job was stored.', 413: 'The body is too large.' })
  async start(
    @Body({ schema: warmupRequestSchema }) request: WarmupRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SaleJob> {
    const job = await this.productSales.start(request);
    void reply.header('Location', `${WARMUPS_PATH}/${job.id}`);
    return job;
  }

  @Get()
  @ApiOperation({ summary: 'List warm-ups, newest first' })
  @ApiResponse({ status: 200, description: 'The jobs.', standardSchema: z.array(warmupSchema) })
  list(): Promise<SaleJob[]> {
    return this.sales.list();
  }

  @Get('choices')
  @ApiOperation({ summary: 'Find a category or a shop to warm, by its name' })
  @ApiResponse({ status: 200, description: 'The 50 best matches.', standardSchema: z.array(choiceSchema) })
  async findChoices(@Query({ schema: choicesQuerySchema }) { by, q }: ChoicesQuery): Promise<Choice[]> {
    return (await this.groups[by].search(q)).map(({ id, name }) => ({ id, name }));
  }

  @Get(':id')
  @ApiOperation({ summary: 'Show a warm-up' })
  @AnswersJob(200)
  @ApiProblems({ 404: ABSENT })
  async show(@Param('id') id: string): Promise<SaleJob> {
    return found(await this.sales.find(parseId(id)));
  }

  @Delete(':id')
  @ApiOperation({ summary: 'Cancel a warm-up, and stop keeping its products' })
  @AnswersJob(200)
  @ApiProblems({ 404: ABSENT })
  async cancel(@Param('id') id: string): Promise<SaleJob> {
    return found(await this.productSales.cancel(parseId(id)));
  }
}

function found(job: SaleJob | undefined): SaleJob {
  if (!job) throw new NoSuchRecordError(ABSENT);
  return job;
}

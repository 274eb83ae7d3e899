import type { IncomingMessage } from 'node:http';
import { Body, Delete, Get, Inject, Param, Post, Put, Query, Req, Res, UseFilters } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { SaleWarmup } from '../../warmup/sale/sale-warmup.js';
import { z } from '../../zod.js';
import { PreheatAdmin, type Status } from '../admin/preheat-admin.js';
import { Doctor } from '../doctor/doctor.js';
import { AddressTracer } from './address-tracer.js';
import { DashboardPage, SignInFilter } from './page.js';
import { MalformedRequestError, refusalFor } from './refusal.js';
import { SaleForecast } from './sale-forecast.js';
import { type DashboardSubject, optionFor } from './subject.js';
import { saleRequestOf, warmupForm } from './warmup-form.js';

export interface DashboardStatus extends Status {
  subject?: { cache: string; noun: string; groups: string[] };
}

/** What Express's request and Fastify's have in common. */
type Request = Pick<IncomingMessage, 'headers' | 'socket'>;

const keyQuery = z.object({ cache: z.string(), key: z.string() });
const addressQuery = z.object({ address: z.string() });
const choicesQuery = z.object({ by: z.string(), q: z.string() });
const switchBody = z.object({ cache: z.string(), enabled: z.boolean() });

/**
 * The dashboard, on Express or Fastify. It checks no credentials, so the application does not boot unless it has a guard:
 *
 *     @Controller('admin/dashboard') @UseGuards(StaffGuard) class Dashboard extends PreheatDashboardController {}
 *
 * The routes under `api/` are the page's own. They send their answers themselves, since an interceptor or a filter
 * that reshapes the application's answers would make them unreadable to the page.
 */
export abstract class PreheatDashboardController {
  protected readonly subject?: DashboardSubject;

  // Injected as properties, which leaves the constructor to the subclass.
  @Inject(HttpAdapterHost) private readonly preheatHost!: HttpAdapterHost;
  @Inject(DashboardPage) private readonly preheatPage!: DashboardPage;
  @Inject(PreheatAdmin) private readonly preheatAdmin!: PreheatAdmin;
  @Inject(Doctor) private readonly preheatDoctor!: Doctor;
  @Inject(AddressTracer) private readonly preheatTracer!: AddressTracer;
  @Inject(SaleWarmup) private readonly preheatSales!: SaleWarmup;
  @Inject(SaleForecast) private readonly preheatForecast!: SaleForecast;

  @Get()
  @UseFilters(SignInFilter)
  page(@Res() reply: unknown): Promise<void> {
    return this.preheatPage.send(reply, 200);
  }

  @Get('api/status')
  status(@Res() reply: unknown): Promise<void> {
    return this.answer(reply, async (): Promise<DashboardStatus> => {
      const { subject } = this;
      const groups = subject?.groups?.map(({ name }) => name) ?? [];
      const status = await this.preheatAdmin.status();
      return { ...status, subject: subject && { cache: subject.cache, noun: subject.noun, groups } };
    });
  }

  @Get('api/doctor')
  doctor(@Res() reply: unknown): Promise<void> {
    return this.answer(reply, async () => ({ findings: await this.preheatDoctor.examine() }));
  }

  @Get('api/entry')
  explain(@Query() query: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, () => {
      const { cache, key } = parse(keyQuery, query);
      return this.preheatAdmin.explain(cache, key);
    });
  }

  @Delete('api/entry')
  invalidate(@Query() query: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, () => {
      const { cache, key } = parse(keyQuery, query);
      return this.preheatAdmin.invalidate(cache, [key]);
    });
  }

  @Post('api/traces')
  trace(@Req() request: Request, @Body() body: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, () =>
      this.preheatTracer.trace(parse(addressQuery, jsonOnly(request, body)).address, request),
    );
  }

  @Put('api/switch')
  switch(@Body() body: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, () => {
      const { cache, enabled } = parse(switchBody, body);
      return this.preheatAdmin.setEnabled(cache, enabled);
    });
  }

  @Get('api/warmups')
  warmups(@Res() reply: unknown): Promise<void> {
    return this.answer(reply, async () => this.preheatForecast.addTo(await this.preheatSales.list()));
  }

  @Post('api/warmups')
  startWarmup(@Req() request: Request, @Body() body: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, async () =>
      this.preheatSales.start(await saleRequestOf(parse(warmupForm, jsonOnly(request, body)), this.subject)),
    );
  }

  @Delete('api/warmups/:id')
  cancelWarmup(@Param('id') id: string, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, () => this.preheatSales.cancel(id));
  }

  @Get('api/choices')
  choices(@Query() query: unknown, @Res() reply: unknown): Promise<void> {
    return this.answer(reply, async () => {
      const { by, q } = parse(choicesQuery, query);
      const group = this.subject?.groups?.find(({ name }) => name === by);
      return ((await group?.search(q)) ?? []).map(optionFor);
    });
  }

  private async answer(reply: unknown, work: () => Promise<unknown>): Promise<void> {
    const { httpAdapter } = this.preheatHost;
    httpAdapter.setHeader(reply, 'Cache-Control', 'no-store');
    try {
      httpAdapter.reply(reply, (await work()) ?? {}, 200);
    } catch (error) {
      const refusal = refusalFor(error);
      httpAdapter.reply(reply, refusal, refusal.status);
    }
  }
}

function parse<T>(schema: z.ZodType<T>, given: unknown): T {
  const { data, error } = schema.safeParse(given);
  if (error) throw new MalformedRequestError(z.prettifyError(error));
  return data;
}

/** A form on another site can POST with the operator's cookies, but not as JSON. */
function jsonOnly({ headers }: Request, body: unknown): unknown {
  if (headers['content-type']?.startsWith('application/json')) return body;
  throw new MalformedRequestError('Send JSON.');
}

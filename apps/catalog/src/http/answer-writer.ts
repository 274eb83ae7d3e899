import type { IncomingMessage, ServerResponse } from 'node:http';
import { Injectable } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { type Answer, cacheStatus, Responder, type Source } from 'nestjs-preheat';
import { HttpSettings } from './http-settings.js';
import { Problem, problemFor } from './problem.js';

/** A cache's answer, or anything else with ready bytes. No body is a 404. */
export type ReadyAnswer = Pick<Answer<unknown>, 'body' | 'source'>;

/** How a route's answers go out. */
export interface Delivery {
  /** The detail of the 404 for an absent answer. */
  absent?: string;
  /** What shared caches may do. `edge`, the default, is `revalidate` until an edge lifetime is set. */
  sharing?: 'edge' | 'revalidate' | 'never';
  headers?: Record<string, string>;
  /** Shows a problem to a browser as HTML. */
  problemPage?: (problem: Problem) => string;
}

export const DeliveryOf = Reflector.createDecorator<Delivery>();

/** Writes one route's answers and failures, for the short cut and for Nest alike. */
export class AnswerWriter {
  private readonly responder: Responder;
  private readonly notFound: Partial<Record<Source, Problem>> = {};

  constructor(
    private readonly delivery: Delivery,
    { edgeTtl, corsOrigins }: HttpSettings,
  ) {
    const { sharing = 'edge', headers } = delivery;
    this.responder = new Responder({
      edgeTtl: sharing === 'edge' ? edgeTtl : undefined,
      noStore: sharing === 'never',
      vary: corsOrigins.length > 0 ? ['Origin'] : [],
      headers,
    });
  }

  send(request: IncomingMessage, response: ServerResponse, answer: ReadyAnswer): void {
    if (answer.body) return this.responder.send(request, response, answer);

    const problem = (this.notFound[answer.source] ??= new Problem(404, this.delivery.absent ?? 'Not found.', {
      headers: { 'Cache-Status': cacheStatus(answer.source) },
    }));
    this.sendProblem(request, response, problem);
  }

  fail(request: IncomingMessage, response: ServerResponse, error: unknown): void {
    this.sendProblem(request, response, problemFor(error));
  }

  private sendProblem(request: IncomingMessage, response: ServerResponse, problem: Problem): void {
    const { problemPage, headers = {} } = this.delivery;
    if (response.headersSent) {
      response.destroy();
    } else if (problemPage && request.headers.accept?.includes('text/html')) {
      problem.sendAsPage(response, problemPage(problem), headers);
    } else {
      problem.send(response);
    }
  }
}

@Injectable()
export class AnswerWriters {
  private readonly writers = new Map<Delivery, AnswerWriter>();

  constructor(private readonly settings: HttpSettings) {}

  of(delivery: Delivery): AnswerWriter {
    const writer = this.writers.get(delivery) ?? new AnswerWriter(delivery, this.settings);
    this.writers.set(delivery, writer);
    return writer;
  }
}

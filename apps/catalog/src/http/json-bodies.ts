import { BadRequestException, PayloadTooLargeException } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';

export const BODY_LIMIT = 2 * 1024 * 1024;
const MAX_DEPTH = 32;
const MAX_VALUES = 100_000;
/** This route's list of ids may be of any length, since it is checked in slices that do not hold up reads. */
const TAKES_ANY_NUMBER_OF_IDS = '/admin/warmups';

/** Many clients send their JSON content type with every request, a DELETE with no body included. */
export function acceptJson(fastify: FastifyInstance): void {
  const parse = fastify.getDefaultJsonParser('error', 'error');
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser<string>(
    ['application/json', 'application/merge-patch+json'],
    { parseAs: 'string' },
    (request, body, done) => {
      if (body === '' || request.is404) return done(null);
      const excess = excessIn(body, request.routeOptions.url === TAKES_ANY_NUMBER_OF_IDS);
      return excess ? done(excess) : void parse(request, body, done);
    },
  );
}

/** Parsing and checking a body hold up every read, so one that is too deep or too wide is refused before either. */
function excessIn(json: string, mayHaveLongLists: boolean): Error | undefined {
  let depth = 0;
  let values = 0;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') {
      while (++at < json.length && json[at] !== '"') if (json[at] === '\\') at++;
    } else if (character === '[' || character === '{') {
      values++;
      if (++depth > MAX_DEPTH) return new BadRequestException(`The body nests more than ${MAX_DEPTH} deep.`);
    } else if (character === ']' || character === '}') {
      depth--;
    } else if (character === (mayHaveLongLists ? ':' : ',')) {
      values++;
    }
    if (values > MAX_VALUES)
      return new PayloadTooLargeException(
        `The body has more than ${MAX_VALUES.toLocaleString('en')} values.`,
      );
  }
  return undefined;
}

import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

/** Digests have one length, so comparing them gives away neither the token nor its length. */
const digest = (token: string) => createHash('sha256').update(token).digest();

export function bearsToken({ authorization = '' }: IncomingHttpHeaders, token: string | undefined): boolean {
  const offered = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
  return offered !== undefined && token !== undefined && timingSafeEqual(digest(offered), digest(token));
}

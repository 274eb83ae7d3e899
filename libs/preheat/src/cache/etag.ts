import { hash } from 'node:crypto';

const QUOTE = 0x22;
const DIGITS = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_');

export const etagOf = (content: Buffer) => `"${hash('sha1', content, 'base64url').slice(0, 20)}"`;

/**
 * The ETag of a joined body, from texts that stand for its members. Those are mostly SHA-1 digests, which need
 * only be mixed: another SHA-1 would cost more than the join.
 */
export function etagOfJoin(texts: readonly string[]): string {
  let [a, b, c] = [1, 2, 3];
  for (const text of texts) {
    // The length comes first, to mark where one text ends and the next begins.
    for (let at = -1; at < text.length; at++) {
      const code = at < 0 ? ~text.length : text.charCodeAt(at);
      a = mix(a ^ code, 0x9e3779b1);
      b = mix(b ^ code, 0x85ebca6b);
      c = mix(c ^ code, 0xc2b2ae35);
    }
  }
  const codes = [QUOTE];
  for (const bits of [a, b, c])
    for (let shift = 2; shift < 32; shift += 6) codes.push(DIGITS[(bits >>> shift) & 63] as number);
  codes.push(QUOTE);
  return String.fromCharCode(...codes);
}

function mix(bits: number, odd: number): number {
  const product = Math.imul(bits, odd);
  return product ^ (product >>> 15);
}

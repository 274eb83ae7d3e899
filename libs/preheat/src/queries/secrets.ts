import { Injectable } from '@nestjs/common';
import { createCipheriv, createDecipheriv, hash, hkdfSync, randomBytes } from 'node:crypto';
import { ChangeLog } from '../freshness/change-log.js';

const CIPHER = 'aes-256-gcm';
const [SALT, NONCE, TAG] = [16, 12, 16];
/** 132 bits. A hash that is cut short cannot be extended, so it needs no HMAC, which would take three times as long. */
const NAME_LENGTH = 22;
const MOST_KEYS = 1_000;

/**
 * Keeps rows and parameters, which hold tokens and hashes, from whoever can read or write Redis. The secret lives
 * in Postgres. Where that has none, this instance makes one up, and so shares nothing.
 *
 * Each instance seals under a key of its own, whose salt goes with each record, and counts its nonces.
 */
@Injectable()
export class Secrets {
  private readonly madeUp = randomBytes(32);
  private readonly salt = randomBytes(SALT);
  private sealed = 0n;
  private derived: { secret: Buffer; naming: string; keys: Map<string, Buffer> } | undefined;

  constructor(private readonly log: ChangeLog) {}

  nameOf(text: string): string {
    return hash('sha256', this.current.naming + text, 'base64url').slice(0, NAME_LENGTH);
  }

  /** The bytes open only under the same name. */
  seal(plain: Buffer, name: string): Buffer {
    const nonce = Buffer.alloc(NONCE);
    nonce.writeBigUInt64BE(this.sealed++);
    const cipher = createCipheriv(CIPHER, this.keyFor(this.salt), nonce).setAAD(Buffer.from(name));
    return Buffer.concat([this.salt, nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  open(bytes: Buffer, name: string): Buffer | undefined {
    if (bytes.length < SALT + NONCE + TAG) return undefined;
    const decipher = createDecipheriv(
      CIPHER,
      this.keyFor(bytes.subarray(0, SALT)),
      bytes.subarray(SALT, SALT + NONCE),
    );
    const plain = decipher
      .setAAD(Buffer.from(name))
      .setAuthTag(bytes.subarray(-TAG))
      .update(bytes.subarray(SALT + NONCE, -TAG));
    try {
      decipher.final();
      return plain;
    } catch {
      return undefined;
    }
  }

  private get current() {
    const secret = this.log.secret ?? this.madeUp;
    if (this.derived?.secret !== secret)
      this.derived = { secret, naming: derive(secret, '', 'names').toString('hex'), keys: new Map() };
    return this.derived;
  }

  private keyFor(salt: Buffer): Buffer {
    const { secret, keys } = this.current;
    const id = salt.toString('latin1');
    if (keys.size > MOST_KEYS) keys.clear();
    if (!keys.has(id)) keys.set(id, derive(secret, salt, 'seals'));
    return keys.get(id) as Buffer;
  }
}

const derive = (secret: Buffer, salt: Buffer | string, use: string) =>
  Buffer.from(hkdfSync('sha256', secret, salt, use, 32));

import { Injectable } from '@nestjs/common';
import { InvalidKeyError } from '../errors.js';

/** `id` is a positive bigint. `id` and `bigint` keys reach a loader as strings, `smallint` and `integer` as numbers. */
export type KeyType = 'id' | 'smallint' | 'integer' | 'bigint' | 'uuid' | 'text';
/** A composite key is an object, with a type for each field. */
export type KeyShape = KeyType | Readonly<Record<string, KeyType>>;

/** Gives each key one standard form, its id, which memory, Redis and the triggers all use. */
export interface Keys {
  /** Throws `InvalidKeyError` for anything that cannot name a row. */
  toId(key: unknown): string;
  /** The key as a loader gets it. */
  toKey: (id: string) => unknown;
}

const MAX_TEXT_LENGTH = 1_000;
const PLAIN_NUMBER = /^[1-9]\d{0,3}$/;
const PLAIN_BIGINT = /^[1-9]\d{0,17}$/;
const UUID = /^([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})$/i;

function refuse(key: unknown, expected: string): never {
  const shown =
    typeof key === 'string'
      ? JSON.stringify(key.slice(0, 40))
      : typeof key === 'number'
        ? key
        : `A value of type ${key === null ? 'null' : typeof key}`;
  throw new InvalidKeyError(`${shown} is not ${expected}.`);
}

function wholeNumbers(min: bigint, max: bigint, toKey: (id: string) => unknown): Keys {
  const surelyFits = max >= 10n ** 18n ? PLAIN_BIGINT : PLAIN_NUMBER;
  return {
    toKey,
    toId(key) {
      const text =
        typeof key === 'string'
          ? key
          : typeof key === 'bigint' || Number.isSafeInteger(key)
            ? String(key)
            : '';
      if (surelyFits.test(text)) return text;
      const number = /^-?\d{1,19}$/.test(text) ? BigInt(text) : undefined;
      if (number !== undefined && number >= min && number <= max) return String(number);
      if (surelyFits === PLAIN_BIGINT && Number.isInteger(key) && !Number.isSafeInteger(key))
        return refuse(key, 'exact: a number this large may have lost digits. Give it as a string');
      return refuse(key, `a whole number from ${min} to ${max}`);
    },
  };
}

const asText = (id: string) => id;

const SCALARS: Record<KeyType, Keys> = {
  id: wholeNumbers(1n, 2n ** 63n - 1n, asText),
  bigint: wholeNumbers(-(2n ** 63n), 2n ** 63n - 1n, asText),
  integer: wholeNumbers(-(2n ** 31n), 2n ** 31n - 1n, Number),
  smallint: wholeNumbers(-(2n ** 15n), 2n ** 15n - 1n, Number),
  uuid: {
    toKey: asText,
    toId: (key) =>
      (typeof key === 'string' && UUID.exec(key)?.slice(1).join('-').toLowerCase()) || refuse(key, 'a UUID'),
  },
  text: {
    toKey: asText,
    // Postgres cannot store NUL, and a lone surrogate would reach it, and Redis, as another character.
    toId: (key) =>
      typeof key === 'string' &&
      key.length <= MAX_TEXT_LENGTH &&
      !key.includes('\0') &&
      !/\p{Surrogate}/u.test(key)
        ? key
        : refuse(key, `well-formed text of at most ${MAX_TEXT_LENGTH} characters`),
  },
};

export const KEY_TYPES = Object.keys(SCALARS) as KeyType[];

function composite(shape: Readonly<Record<string, KeyType>>): Keys {
  const fields = Object.entries(shape).map(([name, type]) => ({ name, keys: SCALARS[type] }));
  return {
    toId(key) {
      if (typeof key !== 'object' || key === null)
        refuse(key, `an object with ${Object.keys(shape).join(' and ')}`);
      for (const field in key) {
        // Dropping it would answer a narrower question with the wider one's entry.
        if (!Object.hasOwn(shape, field) && Reflect.get(key, field) !== undefined) {
          throw new InvalidKeyError(
            `${JSON.stringify(field.slice(0, 40))} is not a field of this key, which has ${Object.keys(shape).join(' and ')}.`,
          );
        }
      }
      return JSON.stringify(
        fields.map(({ name, keys }) => {
          try {
            return keys.toId(Reflect.get(key, name));
          } catch (error) {
            throw error instanceof InvalidKeyError ? new InvalidKeyError(`${name}: ${error.message}`) : error;
          }
        }),
      );
    },
    toKey(id) {
      const parts = JSON.parse(id) as string[];
      return Object.fromEntries(
        fields.map(({ name, keys }, index) => [name, keys.toKey(parts[index] ?? '')]),
      );
    },
  };
}

/** The first guard: a malformed key is refused before it costs any I/O or memory. */
export const keysOf = (shape: KeyShape): Keys =>
  typeof shape === 'string' ? SCALARS[shape] : composite(shape);

/** The same check for an application's own use, as on the ids in a request's body. */
@Injectable()
export class KeyCheck {
  /** `spell` gives the key in its standard form, or throws `InvalidKeyError`. */
  for(shape: KeyShape): { spell(key: unknown): string } {
    const keys = keysOf(shape);
    return { spell: (key) => keys.toId(key) };
  }
}

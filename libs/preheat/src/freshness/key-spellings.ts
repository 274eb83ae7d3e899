import { hash } from 'node:crypto';

/** No text in Postgres has it, so it tells a digest from a value. */
const DIGEST_MARK = '\0';
/** 66 bits. Two values with the same would only cost a load. */
const DIGEST_LENGTH = 11;

/** Keys that citext calls equal, in any locale, fold to the same text. A few others do too, which only costs loads. */
export const foldCase = (key: string) =>
  key
    .normalize('NFKD')
    .replace(/\p{Mark}/gu, '')
    .toLowerCase()
    .toUpperCase();

/** The key for a digest that the trigger has logged. */
export const keyOfDigest = (digest: string) => DIGEST_MARK + digest.slice(0, DIGEST_LENGTH);

/** The same key, from the value. One that is a digest already stays as it is. */
export const digestOf = (key: string) =>
  key.startsWith(DIGEST_MARK) ? key : keyOfDigest(hash('sha256', key, 'base64'));

/** For citext, and only for ASCII: how other letters fold depends on the database's locale. */
export const caselessDigestOf = (key: string) =>
  key.startsWith(DIGEST_MARK) ? key : digestOf(key.toLowerCase());

import { types } from 'node:util';

type Method = (...args: unknown[]) => unknown;

const SENDERS = new Set<PropertyKey>(['then', 'catch', 'finally']);

/** Prisma's, Drizzle's and Knex's queries are thenables, which send nothing until they are asked for their result. */
export const isLazyQuery = (value: unknown): value is PromiseLike<unknown> =>
  !types.isPromise(value) && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === 'function';

/** The query as it is, to build on or to put in a transaction. If it is awaited, `send` gives its result. */
export function sentBy(query: PromiseLike<unknown>, send: () => Promise<unknown>): PromiseLike<unknown> {
  const standIn: PromiseLike<unknown> = new Proxy(query, {
    get(_, key) {
      const value: unknown = Reflect.get(query, key);
      if (typeof value !== 'function' || key === 'constructor') return value;
      return new Proxy(value as Method, {
        apply(method, _self, args: unknown[]) {
          if (SENDERS.has(key))
            return Reflect.apply(Reflect.get(Promise.prototype, key) as Method, send(), args);
          // On the query itself, which may have private fields. A builder's method gives that back.
          const result = method.apply(query, args);
          return result === query ? standIn : result;
        },
      });
    },
  });
  return standIn;
}

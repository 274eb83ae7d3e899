import type { Refusal } from '../src/operations/dashboard/refusal.js';

export type { Trace } from '../src/operations/dashboard/address-tracer.js';
export type { DashboardStatus } from '../src/operations/dashboard/dashboard.controller.js';
export type { ForecastJob } from '../src/operations/dashboard/sale-forecast.js';

const BASE = `${location.pathname.replace(/\/+$/, '')}/api/`;
const TOKEN = `preheat token for ${BASE}`;
const PATIENCE_MS = 30_000;

/** Dispatches `refused` when the guard turns a request away. A guard that goes by cookies needs no token. */
export const session = Object.assign(new EventTarget(), {
  hasToken: () => sessionStorage.getItem(TOKEN) !== null,
  // Anything else could not be put in a header.
  open: (token: string) => sessionStorage.setItem(TOKEN, token.trim().replaceAll(/[^ -~]/g, '?')),
  end: () => sessionStorage.removeItem(TOKEN),
});

export class NotAdmitted extends Error {}

/** The service or its database was away, so the same request may work later. */
export class Outage extends Error {}

export class FieldFault extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

function credentials(): Record<string, string> {
  const token = sessionStorage.getItem(TOKEN);
  if (token === null) return {};
  const [, name = 'Authorization', value = `Bearer ${token}`] = /^([\w-]+): +(.+)$/.exec(token) ?? [];
  return { [name]: value };
}

/** Rejects in the service's words. */
export async function call<Reply>(
  method: string,
  path: string,
  body?: object,
  patience = PATIENCE_MS,
): Promise<Reply> {
  const response = await fetch(BASE + path, {
    method,
    headers: { ...credentials(), ...(body && { 'Content-Type': 'application/json' }) },
    body: JSON.stringify(body),
    redirect: 'manual',
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Outage('The service does not answer.');
  });
  const { status, ok, type } = response;
  if (status === 401 || status === 403 || type === 'opaqueredirect') {
    session.end();
    session.dispatchEvent(new Event('refused'));
    throw new NotAdmitted('That is not the admin token.');
  }
  // A proxy's error page is not JSON.
  const reply: unknown = await response.json().catch(() => undefined);
  if (ok && reply !== undefined) return reply as Reply;
  const { message = `The service answered ${status}.`, field } = (reply ?? {}) as Partial<Refusal>;
  if (field !== undefined) throw new FieldFault(field, message);
  throw status > 500 ? new Outage(message) : new Error(message);
}

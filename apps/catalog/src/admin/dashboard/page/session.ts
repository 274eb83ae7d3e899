const TOKEN = 'preheat admin token';
const PATIENCE_MS = 30_000;

/** Dispatches `end` when the token is dropped, by the user or because the service refused it. */
export const session = Object.assign(new EventTarget(), {
  isOpen: () => sessionStorage.getItem(TOKEN) !== null,
  open: (token: string) => sessionStorage.setItem(TOKEN, token),
  end() {
    sessionStorage.removeItem(TOKEN);
    session.dispatchEvent(new Event('end'));
  },
});

interface Problem {
  detail?: string;
  errors?: { field: string; message: string }[];
}

export class Refusal extends Error {
  constructor(
    message: string,
    readonly faults: NonNullable<Problem['errors']> = [],
  ) {
    super(message);
  }
}

/** Rejects with the words of the service's problem document. */
export async function call<Reply>(
  method: string,
  path: string,
  body?: object,
  patience = PATIENCE_MS,
): Promise<Reply> {
  const response = await fetch(`/admin/${path}`, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`, 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Error('The service does not answer.');
  });
  if (response.status === 401) session.end();
  // A proxy's error page is not JSON, and a 204 is nothing.
  const reply = (await response.json().catch(() => ({}))) as Reply & Problem;
  if (response.ok) return reply;
  if (response.status === 401) throw new Error('That is not the admin token.');
  throw new Refusal(reply.detail ?? `The service answered ${response.status}.`, reply.errors);
}

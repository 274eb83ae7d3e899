import { setImmediate as nextTurn } from 'node:timers/promises';

const MAX_BATCH = 500;

/**
 * Gathers the calls made in one turn of the event loop, so that they share a round trip. They share its
 * promise too, since one for each key is much of what a key costs; so `send` leaves any reply on the call.
 */
export function perTurn<Call>(
  send: (calls: readonly Call[]) => Promise<unknown>,
  endOfTurn: () => Promise<void> = nextTurn,
): (call: Call) => Promise<unknown> {
  let open: { readonly calls: Call[]; readonly sent: Promise<unknown> } | undefined;

  const dispatch = async (calls: Call[]) => {
    await endOfTurn();
    if (open?.calls === calls) open = undefined;
    return send(calls);
  };

  return (call) => {
    if (!open || open.calls.length === MAX_BATCH) {
      const calls: Call[] = [];
      open = { calls, sent: dispatch(calls) };
    }
    open.calls.push(call);
    return open.sent;
  };
}

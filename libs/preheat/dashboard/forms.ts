import { Outage } from './api.js';
import { find, note, show } from './dom.js';

/** The outputs that show an outage. */
const waiting = new Set<string>();

/** Runs an action, and shows in `output` why it failed, if it does. */
export async function attempt(output: string, action: () => Promise<unknown>): Promise<void> {
  waiting.delete(output);
  show(output);
  try {
    await action();
  } catch (error) {
    show(output, (error as Error).message);
    if (error instanceof Outage) waiting.add(output);
  }
}

/** An error must not outlive its outage, nor vanish as if the action had been done after all. */
export function noteRecovery(): void {
  for (const output of waiting)
    show(output, note('The service is back. If that did not take effect, try again.'));
  waiting.clear();
}

/** As `attempt`, on behalf of a form, which is locked meanwhile. */
export function actFor(form: string, action: () => Promise<unknown>): void {
  const button = find<HTMLButtonElement>(`${form} button`);
  if (button.disabled) return;
  button.disabled = true;
  void attempt(`${form} output`, action).finally(() => (button.disabled = false));
}

export function onSubmit(
  form: string,
  action: (fields: Partial<Record<string, string>>) => Promise<unknown>,
): void {
  const element = find<HTMLFormElement>(form);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    actFor(form, () => action(Object.fromEntries(new FormData(element)) as Record<string, string>));
  });
}

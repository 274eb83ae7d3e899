import { call, type DashboardStatus, NotAdmitted, session } from './api.js';
import { setUpSwitches, showCaches } from './caches.js';
import { createCharts } from './charts.js';
import { setUpDoctor } from './doctor.js';
import { find, note, show } from './dom.js';
import { offerCaches, setUpExplain, showExplanation } from './explain.js';
import { noteRecovery, onSubmit } from './forms.js';
import { showLoss, showOverview } from './overview.js';
import { setUpSavings, showSavings } from './savings.js';
import { showTables } from './tables.js';
import { offerWarmups, setUpWarmupForm } from './warmup-form.js';
import { setUpCancelling, showSales, showSalesLoss, showStartUp } from './warmup-jobs.js';

const PERIOD_MS = 1_000;
const STATUS_PATIENCE_MS = 6_000;

const board = find('#board');
const signIn = find<HTMLFormElement>('#sign-in');
const views = [
  showOverview,
  createCharts(),
  showSavings,
  showTables,
  showCaches,
  showStartUp,
  offerCaches,
  offerWarmups,
];

function showBoard(isShown: boolean): void {
  board.hidden = !isShown;
  signIn.hidden = isShown;
  signIn.reset();
  find('#sign-out').hidden = !session.hasToken();
  if (!isShown) find('#sign-in input').focus();
}

async function showStatus(): Promise<void> {
  const status = await call<DashboardStatus>('GET', 'status', undefined, STATUS_PATIENCE_MS);
  board.classList.remove('out-of-date');
  for (const view of views) view(status);
}

/** A tab that nobody looks at asks for nothing. */
async function keepShowing(update: () => Promise<void>, onFailure: (reason: string) => void): Promise<void> {
  for (;;) {
    if (!board.hidden && !document.hidden) await update().catch((error: Error) => onFailure(error.message));
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
}

onSubmit('#sign-in', async ({ token = '' }) => {
  session.open(token);
  await showStatus();
  showBoard(true);
});
find('#sign-out').addEventListener('click', () => {
  session.end();
  location.reload();
});
session.addEventListener('refused', () => showBoard(false));
setUpExplain();
setUpWarmupForm();
setUpCancelling();
setUpSwitches(showStatus);
setUpDoctor();
setUpSavings();
await showStatus().then(
  () => showBoard(true),
  (error: unknown) => showBoard(!(error instanceof NotAdmitted)),
);

// Apart, because two of them ask Postgres, and the status must go on while that is away.
void keepShowing(showExplanation, (reason) => show('#explanation', note(reason)));
void keepShowing(() => showSales().then(noteRecovery), showSalesLoss);
void keepShowing(showStatus, (reason) => {
  board.classList.add('out-of-date');
  showLoss(reason);
});

import { isIPv6 } from 'node:net';
import { loadConfig } from '../config.js';
import { findRunningService, type RunningService } from '../database/embedded/data-folder.js';
import { describeError } from '../describe-error.js';

const TIMEOUT_MS = 120_000;

/** The service, or its database, is out of reach. That may pass. */
export class UnreachableError extends Error {}

/** The admin routes of a running service. */
export class AdminClient {
  constructor(private readonly service: RunningService) {}

  /** The service at `url`; failing that the embedded one in this folder, or the one that the environment describes. */
  static async find(url: string | undefined): Promise<AdminClient> {
    const { DATABASE_URL, HOST, PORT, ADMIN_TOKEN } = loadConfig();
    const embedded = DATABASE_URL === undefined ? await findRunningService() : undefined;
    if (embedded && (url ?? embedded.url) === embedded.url) return new AdminClient(embedded);

    if (url !== undefined && !(/^https?:\/\//i.test(url) && URL.canParse(url)))
      throw new Error('--url must look like http://127.0.0.1:3000.');
    if (!ADMIN_TOKEN) {
      throw new Error(
        "Set ADMIN_TOKEN to the running service's, or run this in the folder where the embedded service runs.",
      );
    }
    const local = `http://${isIPv6(HOST) ? `[${HOST}]` : HOST}:${PORT}`;
    return new AdminClient({ url: url?.replace(/\/+$/, '') ?? local, adminToken: ADMIN_TOKEN });
  }

  async call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    const { url, adminToken } = this.service;
    const response = await fetch(url + path, {
      method,
      headers: { Authorization: `Bearer ${adminToken}`, 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error: Error) => {
      const cause = describeError(error.cause ?? error);
      throw new UnreachableError(`No service answers at ${url} (${cause}). Start it, or name it with --url.`);
    });

    const answer = (await response.json().catch(() => undefined)) as { detail?: string } | undefined;
    if (response.ok && answer) return answer as Answer;
    if (response.status === 401) throw new Error(`The service at ${url} does not accept this ADMIN_TOKEN.`);
    const fault = answer?.detail ?? `${url} answered ${response.status}, and not as the catalog would.`;
    throw response.status >= 500 ? new UnreachableError(fault) : new Error(fault);
  }
}

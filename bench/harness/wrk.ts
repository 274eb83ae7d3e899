import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findProgram } from '../../scripts/programs.js';
import { temporaryFolder } from '../../test/support/index.js';
import type { Instance } from './instance.js';

export const CONNECTIONS = 64;
/** What Chrome sends with a `fetch`, but for `Accept-Encoding`, which is the scenario's to choose. */
export const BROWSER_HEADERS = {
  Connection: 'keep-alive',
  'sec-ch-ua-platform': '"Linux"',
  'User-Agent':
    'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
  'sec-ch-ua': '"Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"',
  'sec-ch-ua-mobile': '?0',
  Accept: '*/*',
  'Sec-Fetch-Site': 'same-origin',
  'Sec-Fetch-Mode': 'cors',
  'Sec-Fetch-Dest': 'empty',
  Referer: 'https://shop.example/collections/kitchen?page=2',
  'Accept-Language': 'en-GB,en-US;q=0.9,en;q=0.8',
  Cookie: '_ga=GA1.1.1893452211.1767225600; cart=6f1c2a9e4b7d40c8a3e5f60718293a4b; currency=EUR',
};
const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));
const folder = temporaryFolder();
let files = 0;

/** What every answer must be like. None may be marked stale. */
export interface Check {
  status: number;
  /** A part of `Cache-Status`. */
  cacheStatus?: string;
  bodyStart?: Buffer;
  shortestBody?: number;
}

export interface Round {
  requests: number;
  perSecond: number;
  /** In milliseconds. */
  p99: number;
}

interface Summary extends Record<'requests' | 'seconds' | 'p99' | 'cpuSeconds' | 'lost' | 'refused', number> {
  wrong: number;
  example: string;
}

/** Load on one instance. Each round takes up the requests where the last one left off. */
export class Wrk {
  private readonly file = join(folder, String(++files));
  private position = 0;

  /** A request is a path, and then perhaps a space and an ETag for `If-None-Match`. */
  constructor(
    private readonly instance: Instance,
    requests: readonly string[],
    private readonly headers: Record<string, string> = {},
    private readonly connections = CONNECTIONS,
  ) {
    writeFileSync(this.file, requests.join('\n'));
  }

  /** With no check, only wrk's own count of statuses from 400 up guards the round. */
  async run(seconds: number, check?: Check): Promise<Round> {
    const flags = ['-t1', `-c${this.connections}`, `-d${seconds}s`, '--timeout=10s', `--script=${SCRIPT}`];
    const headers = Object.entries(this.headers).map(([name, value]) => `--header=${name}: ${value}`);
    const forScript = [this.file, String(this.position), ...(check ? checkArguments(check) : [])];
    const args = [...flags, ...headers, this.instance.url, '--', ...forScript];
    const { stdout } = await promisify(execFile)(findProgram('wrk'), args);
    const summary = JSON.parse(stdout.slice(stdout.indexOf('{"requests"'))) as Summary;
    const { requests, lost, example, p99 } = summary;
    const wrong = check ? summary.wrong : summary.refused;
    if (requests === 0 || wrong + lost > 0) {
      throw new Error(
        `Of ${requests} answers, ${wrong} were wrong (${example}), and ${lost} more never came.`,
      );
    }
    if (summary.cpuSeconds > 0.95 * summary.seconds)
      console.error('  wrk filled its core, so a figure may be too low.');
    this.position += requests + 2 * CONNECTIONS;
    return { requests, perSecond: requests / summary.seconds, p99 };
  }
}

function checkArguments({ status, cacheStatus = '', bodyStart, shortestBody = 0 }: Check): string[] {
  return [String(status), cacheStatus, bodyStart?.toString('hex') ?? '', String(shortestBody)];
}

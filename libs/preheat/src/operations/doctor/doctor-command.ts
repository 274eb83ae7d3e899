import type { Type } from '@nestjs/common';
import { parseArgs } from 'node:util';
import pg from 'pg';
import { messageOf, SetupError } from '../../errors.js';
import { exportsOf } from '../../nest/migration.js';
import { examineDeployment } from './examine-deployment.js';
import type { Finding } from './finding.js';
import { printFindings } from './print-findings.js';

const CONNECT_TIMEOUT = 10_000;
const ANSWER_TIMEOUT = 60_000;

const USAGE = `Usage: nestjs-preheat doctor [files...] [--database URL] [--redis URL] [--json | --sql]
       nestjs-preheat doctor --url URL [--header 'Name: value'] [--json | --sql]

Checks a deployment and says what to fix. It changes nothing, and exits with 1 if it finds a fault.

  files       compiled modules that export your cache classes, and your DataSource if you have one
  --database  as the application connects. Default: that DataSource, or else DATABASE_URL
  --redis     through which it also hears from the running instances. Default: REDIS_URL
  --prefix    the prefix of the keys in Redis, if you have set one
  --url       the doctor's route in a running instance, which then makes the checks
  --header    what that route's guard needs
  --json      print the findings as JSON
  --sql       print only the SQL that mends the triggers

Examples:
  nestjs-preheat doctor
  nestjs-preheat doctor --url http://localhost:3000/admin/cache/doctor --header "Authorization: Bearer $TOKEN"
`;

export async function runDoctor(args: string[]): Promise<void> {
  const { values, positionals: files } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      database: { type: 'string' },
      redis: { type: 'string', default: process.env.REDIS_URL ?? '' },
      prefix: { type: 'string' },
      url: { type: 'string' },
      header: { type: 'string', multiple: true, default: [] },
      json: { type: 'boolean' },
      sql: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return void process.stdout.write(USAGE);
  const findings = await (values.url ? ask(values.url, values.header) : examine(files, values));
  printFindings(findings, 'nestjs-preheat doctor', values);
}

async function examine(
  files: readonly string[],
  { database, redis: url, prefix }: { database?: string; redis: string; prefix?: string },
): Promise<Finding[]> {
  const { dataSource, caches } = await exportsOf(files);
  const redis = url ? { url, prefix } : undefined;
  const providers = caches as Type[];
  if (dataSource) {
    if (database) dataSource.setOptions({ url: database });
    return examineDeployment({ dataSource, redis }, { providers });
  }
  const connectionString = database ?? process.env.DATABASE_URL;
  if (!connectionString) throw new SetupError(`Set DATABASE_URL, or give --database or --url.\n\n${USAGE}`);
  const pool = new pg.Pool({ connectionString, max: 2, connectionTimeoutMillis: CONNECT_TIMEOUT });
  return examineDeployment({ pool, redis }, { providers }).finally(() => pool.end());
}

async function ask(url: string, lines: readonly string[]): Promise<Finding[]> {
  const headers = lines.map((line): [string, string] => {
    const [, name, value] = /^([\w-]+): *([ -~]*)$/.exec(line) ?? [];
    if (name === undefined || value === undefined)
      throw new SetupError("Write each --header as 'Name: value'.");
    return [name, value];
  });
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT);
  const response = await fetch(url, { headers, signal, redirect: 'manual' }).catch((error: Error) => {
    throw new SetupError(`--url cannot be reached: ${messageOf(error.cause ?? error)}`);
  });
  const reply = (await response.json().catch(() => undefined)) as { findings?: Finding[] } | undefined;
  if (Array.isArray(reply?.findings)) return reply.findings;
  const fix = [401, 403].includes(response.status)
    ? 'Give what its guard needs with --header.'
    : 'Name the route `doctor` of a PreheatAdminController, or `api/doctor` of a PreheatDashboardController.';
  throw new SetupError(`--url answered ${response.status}, with no findings. ${fix}`);
}

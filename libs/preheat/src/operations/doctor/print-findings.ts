import type { Finding } from './finding.js';

export interface FindingsFormat {
  json?: boolean;
  /** Only the SQL that mends the triggers. */
  sql?: boolean;
}

/** For a doctor's command, which `command` names. It makes the process exit with 1 if there is a fault. */
export function printFindings(
  findings: readonly Finding[],
  command: string,
  { json, sql }: FindingsFormat,
): void {
  if (sql) console.log(findings.flatMap((finding) => finding.sql ?? []).join('\n'));
  else console.log(json ? JSON.stringify({ findings }, null, 2) : describe(findings, command));
  if (findings.some(({ verdict }) => verdict === 'fault')) process.exitCode = 1;
}

function describe(findings: readonly Finding[], command: string): string {
  const row = (label: string, check: string, text: string) => `${label.padEnd(9)}${check.padEnd(10)}${text}`;
  const rows = findings.flatMap(({ verdict, check, message, fix }) => [
    row(verdict === 'fault' ? 'FAULT' : verdict, check, message),
    ...(fix ? [row('', '', `Fix: ${fix}`)] : []),
  ]);
  const count = (wanted: Finding['verdict']) => {
    const { length } = findings.filter(({ verdict }) => verdict === wanted);
    return `${length} ${wanted}${length === 1 ? '' : 's'}`;
  };
  const mend = findings.some(({ sql }) => sql)
    ? ` To mend the triggers: ${command} --sql | psql "$DATABASE_URL"`
    : '';
  return [...rows, '', `${count('fault')}, ${count('warning')}.${mend}`].join('\n');
}

import { Command } from 'commander';

export const doctorCommand = new Command('doctor')
  .description('check the deployment and say what to fix; changes nothing')
  .option('--json', 'print the findings as JSON')
  .option('--sql', 'print only the SQL that mends the triggers')
  .action(async ({ json, sql }: { json?: boolean; sql?: boolean }) => {
    const { loadConfig } = await import('../config.js');
    const { describeFindings, examine } = await import('./doctor.js');

    const findings = await examine(loadConfig());
    if (sql) console.log(findings.flatMap((finding) => finding.sql ?? []).join('\n'));
    else console.log(json ? JSON.stringify({ findings }, null, 2) : describeFindings(findings));
    if (findings.some(({ verdict }) => verdict === 'fault')) process.exitCode = 1;
  });

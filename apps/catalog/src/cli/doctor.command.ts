import { Command } from 'commander';

export const doctorCommand = new Command('doctor')
  .description('check the deployment and say what to fix; changes nothing')
  .option('--json', 'print the findings as JSON')
  .option('--sql', 'print only the SQL that mends the triggers')
  .action(async (format: { json?: boolean; sql?: boolean }) => {
    const { loadConfig } = await import('../config.js');
    const { examine } = await import('./doctor.js');
    const { printFindings } = await import('nestjs-preheat');

    printFindings(await examine(loadConfig()), 'preheat doctor', format);
  });

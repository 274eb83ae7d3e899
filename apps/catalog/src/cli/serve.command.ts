import { Command } from 'commander';

export const serveCommand = new Command('serve')
  .description('run the service, on the embedded database unless DATABASE_URL is set')
  .action(async () => {
    const { loadConfig } = await import('../config.js');
    const { serve } = await import('../server/serve.js');
    await serve(loadConfig());
  });

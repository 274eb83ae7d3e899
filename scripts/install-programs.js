// Installs whichever of the named programs is missing, or of all that the tests use if none is named.
import { locateProgram } from './programs.js';
import { run } from './run.js';

const PACKAGES = [
  { program: 'initdb', apt: 'postgresql', brew: 'postgresql@17' },
  { program: 'redis-server', apt: 'redis-server', brew: 'redis' },
  { program: 'pgbouncer', apt: 'pgbouncer', brew: 'pgbouncer' },
  { program: 'nginx', apt: 'nginx-light', brew: 'nginx' },
  { program: 'chromium', apt: 'chromium', brew: 'google-chrome' },
  { program: 'openssl', apt: 'openssl', brew: 'openssl' },
  { program: 'pgrep', apt: 'procps', brew: 'proctools' },
  { program: 'wrk', apt: 'wrk', brew: 'wrk', onlyByName: true },
];

const named = process.argv.slice(2);
const missing = PACKAGES.filter(
  ({ program, onlyByName }) =>
    (named.length > 0 ? named.includes(program) : !onlyByName) && !locateProgram(program),
);

if (missing.length > 0) {
  const commands = installCommands();
  console.error(`Not installed: ${missing.map(({ program }) => program).join(', ')}.`);
  if (commands.length === 0) {
    console.error("Neither apt nor Homebrew is here. Install them with your system's package manager.");
    process.exit(1);
  }
  console.error(
    ['Installing them now, with:', ...commands.map((words) => `  ${words.join(' ')}`)].join('\n'),
  );
  for (const [program = '', ...args] of commands) run(program, args);
}

function installCommands() {
  if (locateProgram('apt-get')) {
    const sudo = process.getuid?.() === 0 ? [] : ['sudo'];
    const apt = [...sudo, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'];
    return [
      [...apt, 'update'],
      [...apt, 'install', '--yes', '--no-install-recommends', ...missing.map((entry) => entry.apt)],
    ];
  }
  return locateProgram('brew') ? [['brew', 'install', ...missing.map((entry) => entry.brew)]] : [];
}

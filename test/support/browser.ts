import type { Browser } from 'playwright-core';
import { findProgram } from '../../scripts/programs.js';

/** Headless Chromium. Playwright ends it with this process; close it sooner with `browser.close()`. */
export async function launchBrowser(): Promise<Browser> {
  const { chromium } = await import('playwright-core');
  return chromium.launch({
    executablePath: findProgram('chromium'),
    // Pages name pictures on other hosts, which a test must never fetch.
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost', '--disable-quic'],
  });
}

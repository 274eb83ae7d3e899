import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Eta } from 'eta';

/** Imports nothing heavy, since the service shows a page while it is still loading the rest. */

const FOLDER = fileURLToPath(new URL('.', import.meta.url));
export const ASSET_FOLDER = join(FOLDER, 'assets');

export const templates = new Eta({ views: join(FOLDER, 'views'), cache: true });

/** A problem's page carries its own style and logo, because the assets may not be served at that moment. */
const STYLE = readFileSync(join(ASSET_FOLDER, 'shop.css'), 'utf8');
const LOGO = `data:image/svg+xml;base64,${readFileSync(join(ASSET_FOLDER, 'logo.svg'), 'base64')}`;

/** The policy is a second wall: should stored text ever get past the sanitiser, it still cannot run. */
export const PAGE_HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; img-src 'self' https: http: data:; " +
    `style-src 'self' 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'; ` +
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
  'X-Content-Type-Options': 'nosniff',
};

interface Wording {
  title: string;
  detail: string;
}

const SHOPPERS_WORDS: Record<number, Wording> = {
  400: { title: 'That address doesn’t look right', detail: 'A part of it may be missing or mistyped.' },
  404: { title: 'We can’t find that page', detail: 'It may have moved, or the product is no longer sold.' },
  500: { title: 'Something went wrong', detail: 'The fault is ours. Please try again in a moment.' },
  503: {
    title: 'We’ll be right with you',
    detail: 'The shop is starting or busy. This page tries again by itself.',
  },
};

/** What a browser gets in place of a problem document. Send it with `PAGE_HEADERS`. */
export function problemPage({ status, title, detail }: Wording & { status: number }): string {
  const wording = SHOPPERS_WORDS[status] ?? { title, detail };
  return templates.render('problem', { ...wording, style: STYLE, logo: LOGO, retries: status === 503 });
}

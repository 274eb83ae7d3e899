import { readdirSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Eta } from 'eta';
import { ReadyBody } from 'nestjs-preheat';
import type { Delivery } from '../http/read-route.js';
import { CONTENT_TYPES } from '../http/content-types.js';

const FOLDER = fileURLToPath(new URL('.', import.meta.url));

export const ASSETS = new Map(
  readdirSync(join(FOLDER, 'assets')).map((name) => [
    name,
    new ReadyBody(readFileSync(join(FOLDER, 'assets', name)), CONTENT_TYPES[extname(name)]),
  ]),
);

const eta = new Eta({ views: join(FOLDER, 'views'), cache: true });

/** The address changes with the content, so an edge cache never pairs a new page with an old style sheet. */
const assetUrl = (name: string) => `/assets/${name}?v=${ASSETS.get(name)?.etag.replaceAll(/\W/g, '')}`;

const render = (view: string, data: object) => eta.render(view, { ...data, assetUrl });

export const renderPage = (view: string, data: object) =>
  new ReadyBody(render(view, data), 'text/html; charset=utf-8');

/** The policy is a second wall: should stored text ever get past the sanitiser, it still cannot run. */
export const PAGE_DELIVERY: Delivery = {
  headers: {
    'Content-Security-Policy':
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' https: http:; " +
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    'X-Content-Type-Options': 'nosniff',
  },
  problemPage: ({ status, title, detail }) => render('problem', { status, title, detail }),
};

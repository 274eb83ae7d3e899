import { readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { ReadyBody } from 'nestjs-preheat';
import { CONTENT_TYPES } from '../http/content-types.js';
import type { Delivery } from '../http/read-route.js';
import { ASSET_FOLDER, PAGE_HEADERS, problemPage, templates } from './templates.js';

/** A page loads one style sheet and one script, each joined from its parts. */
const BUNDLES = {
  'browse.css': ['shop.css', 'browse.css', 'cards.css', 'pager.css'],
  'browse.js': ['shop.js', 'browse.js'],
  'product.css': ['shop.css', 'product.css', 'panels.css', 'pager.css'],
  'product.js': ['shop.js', 'product.js'],
  'logo.svg': ['logo.svg'],
  'no-picture.svg': ['no-picture.svg'],
};

export const ASSETS = new Map(
  Object.entries(BUNDLES).map(([name, parts]) => {
    const text = parts.map((part) => readFileSync(join(ASSET_FOLDER, part), 'utf8')).join('\n');
    return [name, new ReadyBody(text, CONTENT_TYPES[extname(name)])];
  }),
);

/** The address changes with the content, so an edge cache never pairs a new page with an old style sheet. */
const assetUrl = (name: string) => `/assets/${name}?v=${ASSETS.get(name)?.etag.replaceAll(/\W/g, '')}`;

export const renderPage = (view: string, data: object) =>
  new ReadyBody(templates.render(view, { ...data, view, assetUrl }), CONTENT_TYPES['.html']);

export const PAGE_DELIVERY: Delivery = { headers: PAGE_HEADERS, problemPage };

import { readdirSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { ReadyBody } from 'nestjs-preheat';
import { CONTENT_TYPES } from '../http/content-types.js';
import type { Delivery } from '../http/read-route.js';
import { ASSET_FOLDER, PAGE_HEADERS, problemPage, templates } from './templates.js';

export const ASSETS = new Map(
  readdirSync(ASSET_FOLDER).map((name) => [
    name,
    new ReadyBody(readFileSync(join(ASSET_FOLDER, name)), CONTENT_TYPES[extname(name)]),
  ]),
);

/** The address changes with the content, so an edge cache never pairs a new page with an old style sheet. */
const assetUrl = (name: string) => `/assets/${name}?v=${ASSETS.get(name)?.etag.replaceAll(/\W/g, '')}`;

export const renderPage = (view: string, data: object) =>
  new ReadyBody(templates.render(view, { ...data, view, assetUrl }), CONTENT_TYPES['.html']);

export const PAGE_DELIVERY: Delivery = { headers: PAGE_HEADERS, problemPage };

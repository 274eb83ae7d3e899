import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, extname, join } from 'node:path';
import { Controller, Param } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { ReadyBody } from 'nestjs-preheat';
import { CONTENT_TYPES } from '../../http/content-types.js';
import { HttpSettings } from '../../http/http-settings.js';
import { type Delivery, fixedAnswer, type Read, ReadRoute } from '../../http/read-route.js';

const DELIVERY: Delivery = {
  sharing: 'never',
  headers: {
    'Content-Security-Policy':
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    'X-Content-Type-Options': 'nosniff',
  },
};

/** The page holds no data, so it is public. Its script asks for the token, and sends it with each request. */
@Controller('admin')
@ApiExcludeController()
export class DashboardController {
  private files: Map<string, ReadyBody> | undefined;

  constructor(private readonly settings: HttpSettings) {}

  @ReadRoute('', {
    ...DELIVERY,
    summary: 'The dashboard',
    absent: 'The admin routes are off. Set ADMIN_TOKEN to turn them on.',
  })
  page(): Read {
    return this.file('index.html');
  }

  @ReadRoute('assets/:name', { ...DELIVERY, summary: 'A file of the dashboard' })
  file(@Param('name') name: string): Read {
    return fixedAnswer(this.settings.adminToken ? (this.files ??= readFiles()).get(name) : undefined);
  }
}

/** From the build even when the service runs from its source, since a browser needs the compiled scripts. */
function readFiles(): Map<string, ReadyBody> {
  const require = createRequire(import.meta.url);
  const built = join(dirname(require.resolve('preheat-catalog/package.json')), 'dist/apps/catalog/src');
  const page = join(built, 'admin/dashboard/page');
  const paths = [
    ...readdirSync(page).map((name) => join(page, name)),
    join(built, 'storefront/assets/logo.svg'),
    require.resolve('uplot/dist/uPlot.iife.min.js'),
    require.resolve('uplot/dist/uPlot.min.css'),
  ];
  return new Map(
    paths
      .filter((path) => extname(path) in CONTENT_TYPES)
      .map((path) => [basename(path), new ReadyBody(readFileSync(path), CONTENT_TYPES[extname(path)])]),
  );
}

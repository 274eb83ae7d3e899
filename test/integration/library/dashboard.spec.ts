import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Controller, Get, Inject, Param, UnauthorizedException, UseGuards } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { Cache, Cached, PreheatDashboardController, PreheatModule } from 'nestjs-preheat';
import pg from 'pg';
import { map } from 'rxjs';
import { createDatabase, eventually, launchBrowser, patiently } from '../../support/index.js';

@Cached({ name: 'note', watch: 'notes' })
class NoteCache extends Cache<number, { body: string }> {}

const staffOnly = {
  canActivate(context) {
    const { cookie, 'x-api-key': key } = context.switchToHttp().getRequest().headers;
    if (cookie === 'staff=yes' || key === 'sesame') return true;
    throw new UnauthorizedException();
  },
};

@Controller('ops/cache')
@UseGuards(staffOnly)
class Dashboard extends PreheatDashboardController {}

@Controller('notes')
@UseGuards(staffOnly)
class NotesController {
  @Inject(NoteCache) notes!: NoteCache;

  @Get(':id')
  async withTheNext(@Param('id') id: string) {
    return [await this.notes.get(Number(id)), await this.notes.get(Number(id) + 1)];
  }
}

/** As many applications do with all their answers. */
const envelope = { intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) };

let browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

describe.each([
  ['Express', () => new ExpressAdapter()],
  ['Fastify', () => new FastifyAdapter()],
])('the dashboard in an application on %s', (_, adapter) => {
  let database, pool, app, url, page;
  const expectText = (selector, wanted) =>
    eventually(async () => expect(await page.locator(selector).innerText()).toMatch(wanted));
  const type = async (label, value) => {
    await page.getByLabel(label, { exact: true }).fill(value);
    await page.keyboard.press('Enter');
  };

  beforeAll(async () => {
    database = await createDatabase();
    await database.query(`CREATE TABLE notes (id int PRIMARY KEY, body text);
      INSERT INTO notes SELECT n, 'private' FROM generate_series(1, 9) n`);
    pool = new pg.Pool({ connectionString: database.url });
    const module = await Test.createTestingModule({
      imports: [PreheatModule.forRoot(patiently({ pool, install: true }))],
      controllers: [Dashboard, NotesController],
      providers: [NoteCache],
    }).compile();
    app = module.createNestApplication(adapter(), { logger: false, forceCloseConnections: true });
    await app.setGlobalPrefix('v1').useGlobalInterceptors(envelope).listen(0, '127.0.0.1');
    url = `${await app.getUrl()}/v1/ops/cache`;
    page = await browser.newPage();
    page.on('dialog', (dialog) => dialog.accept());
  });

  afterAll(async () => {
    await page.close();
    await app.close();
    await pool.end();
    await database.drop();
  });

  it('is all behind the guard, whose refusal asks for a token', async () => {
    for (const route of ['GET status', 'GET entry', 'PUT switch', 'POST traces', 'POST warmups']) {
      const [method, path] = route.split(' ');
      expect((await fetch(`${url}/api/${path}`, { method })).status).toBe(401);
    }
    expect((await page.goto(url)).status()).toBe(401);

    await type('Admin token', 'X-Api-Key: sesame');

    await expectText('#health', /Healthy\s*This instance alone, memory only/);
    await expectText('#caches', /note\s+event/);
  });

  it('asks for nothing where a cookie lets the operator in, and takes no form from another site', async () => {
    await page.context().addCookies([{ name: 'staff', value: 'yes', url: await app.getUrl() }]);

    await Promise.all([page.waitForEvent('load'), page.getByText('Sign out').click()]);

    await expectText('#health', 'Healthy');
    expect(await page.getByText('Sign out').isVisible()).toBe(false);
    const form = { cache: 'note', by: 'top', which: '1' };
    expect((await page.request.post(`${url}/api/warmups`, { form })).status()).toBe(400);
  });

  it('warms the keys of any cache', async () => {
    await page.locator('#warm [name=by]').selectOption('keys');
    await type('Keys', '1 2, 3');

    await expectText('#sales', /The note keys 1, 2, 3\s+done[^]*In memory: all/);
  });

  it('traces an address as the operator, whatever host it names, and shows no value', async () => {
    await type('Address', 'https://shop.invalid/v1/notes/3');

    await expectText('#reads', /GET .v1.notes.3 answered 200[^]*note 1 from memory, 1 from Postgres\s+3\s+4/);
    await expectText('#explanation', /note 4[^]*valid/);
    expect(await page.getByLabel('Key', { exact: true }).inputValue()).toBe('4');
    expect(await page.locator('#board').innerText()).not.toContain('private');

    await type('Address', '/nowhere');
    await expectText('#reads', /answered 404.*read no cache/);
    await type('Address', 'mailto:someone');
    await expectText('#trace output', 'is not an address');
  });

  it('switches a cache off and on, and has the doctor tell of it', async () => {
    await page.getByLabel('Switch note off').click();

    await expectText('#troubles', 'Cache "note" is switched off');
    await page.getByText('Check the deployment').click();
    await expectText('#findings', /Cache "note" is switched off.*\s+warning/);

    await page.getByLabel('Switch note on').click();
    await expectText('#health', 'Healthy');
  });
});

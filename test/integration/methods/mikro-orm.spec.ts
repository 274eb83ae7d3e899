import { beforeAll, describe, expect, it } from '@jest/globals';
import { type MikroORM, RequestContext } from '@mikro-orm/postgresql';
import { Injectable } from '@nestjs/common';
import { CachedMethod } from 'nestjs-preheat';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';
import { MikroArticle, mikroOrmOn } from '../../support/clients/mikro-orm.js';
import { cached, methodApps } from './app.js';

const { start, commit, database, newPool, closeLater } = methodApps(BLOG_TABLES + BLOG_ROWS);

let orm: MikroORM;

@Injectable()
class Articles {
  plain(id: number) {
    return orm.em.findOneOrFail(MikroArticle, id);
  }

  @CachedMethod()
  bare(id: number) {
    return this.plain(id);
  }

  @CachedMethod({ ignoreContext: true })
  bareIgnoringContext(id: number) {
    return this.plain(id);
  }

  @CachedMethod({ ttl: '10m' })
  kept(id: number) {
    return this.plain(id);
  }

  @CachedMethod({ ttl: '10m', ignoreContext: true })
  keptIgnoringContext(id: number) {
    return this.plain(id);
  }
}

let articles: Articles;
beforeAll(async () => {
  const pool = newPool();
  orm = await mikroOrmOn(pool);
  closeLater(() => orm.close());
  articles = (await start([Articles], { pool })).get(Articles);
});

const inRequest = <T>(work: () => Promise<T>) => RequestContext.create(orm.em, work);

describe.each(['plain', 'bare', 'bareIgnoringContext', 'kept', 'keptIgnoringContext'] as const)(
  '%s',
  (form) => {
    const read = () => inRequest(() => articles[form](1));
    const warm = () => (form === 'plain' ? read() : cached(read));

    it("gives an entity of the request's own unit of work, which a flush saves", async () => {
      await warm();

      await inRequest(async () => {
        const article = await articles[form](1);
        article.title = form;
        await orm.em.flush();
        expect(await articles[form](1)).toBe(article);
      });

      expect(await database().query('SELECT title FROM articles WHERE id = 1')).toEqual([{ title: form }]);
      expect((await read()).title).toBe(form);
    });

    it('gives no other request an entity that was old, or changed and not saved', async () => {
      await inRequest(async () => {
        (await articles.plain(1)).slug = 'unsaved';
        await commit("UPDATE articles SET title = 'By SQL' WHERE id = 1");
        await articles[form](1);
      });

      expect(await warm()).toMatchObject({ slug: 'tea', title: 'By SQL' });
    });
  },
);

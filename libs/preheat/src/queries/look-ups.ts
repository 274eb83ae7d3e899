import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Stamp } from '../freshness/stamp.js';
import type { Ask } from '../postgres/session.js';
import { type Assumed, SideConnection } from '../postgres/side-connection.js';

const MOST_REMEMBERED = 100;

/**
 * Sends the queries that find which rows of a joined table an entry depends on. One that began after an entry's stamp
 * is as good as its own, so the two statements of an ORM's `findOne` share one.
 */
@Injectable()
export class LookUps {
  private readonly latest = new LRUCache<string, { stamp: Stamp; answer: ReturnType<Ask> }>({
    max: MOST_REMEMBERED,
  });

  constructor(private readonly side: SideConnection) {}

  since(stamp: Stamp, { key, settings }: Assumed): Ask {
    return (sql, values) => {
      const name = key + sql + JSON.stringify(values);
      const known = this.latest.get(name);
      if (known?.stamp === stamp) return known.answer;
      const answer = this.side.as({ key, settings })(sql, values);
      this.latest.set(name, { stamp, answer });
      answer.catch(() => this.latest.delete(name));
      return answer;
    };
  }
}

import { Injectable } from '@nestjs/common';
import { eq } from 'drizzle-orm';
import { db, notes } from './database.js';

@Injectable()
export class NotesService {
  /** `queries: true` caches this, because Drizzle and the library use the same pool. */
  async about(topic: string) {
    return db.select().from(notes).where(eq(notes.topic, topic)).orderBy(notes.id);
  }
}

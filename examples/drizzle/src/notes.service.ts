import { Injectable } from '@nestjs/common';
import { eq } from 'drizzle-orm';
import { CachedMethod } from 'nestjs-preheat';
import { db, notes } from './database.js';

@Injectable()
export class NotesService {
  /** The library sees Drizzle's SQL, because both use the same pool. */
  @CachedMethod()
  async about(topic: string) {
    return db.select().from(notes).where(eq(notes.topic, topic)).orderBy(notes.id);
  }
}

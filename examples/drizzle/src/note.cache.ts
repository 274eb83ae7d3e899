import { Cache, Cached } from 'nestjs-preheat';
import type { notes } from './database.js';

/** The key's type comes from the table's primary key, and the library writes the query. */
@Cached({ name: 'note', watch: 'notes' })
export class NoteCache extends Cache<number | string, typeof notes.$inferSelect> {}

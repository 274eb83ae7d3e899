import { fsyncSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { pg_trgm } from '@electric-sql/pglite/contrib/pg_trgm';
import { unaccent } from '@electric-sql/pglite/contrib/unaccent';
import { NodeFS } from '@electric-sql/pglite/nodefs';

/** As much of Emscripten's module as is needed here. `nfd` is Node's descriptor of an open file. */
interface Emscripten {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd: number }) => void } };
}

/** PGlite's files on disk, with the `fsync` that its own file system leaves out. */
class SyncedFS extends NodeFS {
  override init(...[postgres, options]: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const addFsync = (module: unknown) => {
      (module as Emscripten).NODEFS.stream_ops.fsync = ({ nfd }) => fsyncSync(nfd);
    };
    return super.init(postgres, { ...options, preRun: [...(options.preRun ?? []), addFsync] });
  }
}

/**
 * Options under which a commit is on disk before it is acknowledged. PGlite turns syncing off with `-F`, and
 * Postgres would sync its log by `fdatasync`, which Emscripten ignores.
 */
export const durableOptions = (path: string) => ({
  fs: new SyncedFS(path),
  extensions: { pg_trgm, unaccent },
  startParams: [...PGlite.defaultStartParams.filter((flag) => flag !== '-F'), '-c', 'wal_sync_method=fsync'],
});

import { Batcher, type Job, type Lane } from '../guards/batcher.js';
import type { Batching } from './fill.js';
import { type Need, type Outcome, Results } from './request.js';
import { Failure, type SourceLoader } from './source-loader.js';

/** `null` for a key that does not exist. */
type Version = string | null | Failure;

interface Lookup extends Job {
  readonly results: Results<Version>;
  readonly index: number;
}

const NO_ROW: Outcome = { source: 'database', entry: undefined };

/** For `policy: 'version'`: asks the source, in batches, which version each key has now. */
export class VersionCheck {
  private readonly batcher: Batcher<Lookup>;

  constructor(source: SourceLoader, batching: Batching) {
    this.batcher = new Batcher({
      ...batching,
      async run(lookups, priority) {
        const ids = [...new Set(lookups.map(({ id }) => id))];
        const versions = await source.versions(ids, priority);
        const byId = new Map(ids.map((id, at) => [id, versions[at]]));
        for (const { id, results, index } of lookups) results.set(index, byId.get(id) ?? null);
      },
      refuse: (lookups, error) =>
        lookups.forEach(({ results, index }) => results.set(index, new Failure(error))),
    });
  }

  /** What to ask of the fill: these very versions, and no load for a key that has none. */
  async needFor(ids: readonly string[], lane: Lane): Promise<Pick<Need, 'versions' | 'shortCut'>> {
    const results = new Results<Version>(ids.length);
    this.batcher.add(
      ids.map((id, index) => ({ id, index, results, isTaken: false })),
      lane,
    );
    const found = await results.all();
    const versions = new Map(ids.map((id, at) => [id, found[at]]));
    const shortCut = (id: string) => {
      const version = versions.get(id);
      return version === null ? NO_ROW : version instanceof Failure ? version : undefined;
    };
    return { versions, shortCut };
  }
}

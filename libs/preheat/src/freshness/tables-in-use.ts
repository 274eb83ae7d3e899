/**
 * To check the catalog for thousands of tables would cost Postgres too much. So in a large schema polls check only
 * the tables that entries depend on, and a table is relied on only once a check has included it.
 */
export class TablesInUse {
  /** Quoted names. It is replaced and never changed, so a poll can tell which it was given. */
  ids: ReadonlySet<string> = new Set();
  private readonly checked = new Set<string>();
  private lastChecked = this.ids;

  constructor(private readonly askForCheck: () => void) {}

  /** True if polls have been checking the table. Otherwise they will from now on. */
  use(id: string, isCheckedInFull: boolean): boolean {
    if (this.checked.has(id)) return true;
    if (this.ids.has(id)) return false;
    this.ids = new Set(this.ids).add(id);
    if (isCheckedInFull) this.checked.add(id);
    else this.askForCheck();
    return isCheckedInFull;
  }

  noteChecked(ids: ReadonlySet<string>): void {
    if (ids === this.lastChecked) return;
    this.lastChecked = ids;
    for (const id of ids) this.checked.add(id);
  }
}

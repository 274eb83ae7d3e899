const DIGITS_ONLY = /^\["\d+(","\d+)*"\]$/;

/**
 * Reads a long JSON list of ids. `JSON.parse` would intern each id, and V8 hashes digits by their value,
 * so a million ids that entries keep alive would fill a stretch of its string table and slow all parsing.
 */
export function parseIdList(json: string): string[] {
  return DIGITS_ONLY.test(json) ? json.slice(2, -2).split('","') : (JSON.parse(json) as string[]);
}

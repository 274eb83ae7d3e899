/**
 * FNV-1a, cut to the 30 bits that V8 stores without allocating. For a key of a few characters,
 * a call into zlib or OpenSSL costs ten times as much.
 */
export function quickHash(text: string, seed = 0x811c9dc5): number {
  let hash = seed;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 30)) & 0x3fffffff;
}

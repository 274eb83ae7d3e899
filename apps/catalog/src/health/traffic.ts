/** Whether this process wants traffic, for reasons other than the cache's. The server keeps it current. */
export class Traffic {
  /** Why not, when it does not. */
  refusal: string | undefined;
}

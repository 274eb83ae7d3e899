/** Whether this process wants traffic, for reasons other than the cache's. The server keeps it current. */
export class Admission {
  /** Why it wants none, such as a drain. */
  refusal: string | undefined;
}

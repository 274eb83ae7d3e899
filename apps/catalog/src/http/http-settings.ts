/** What the HTTP surface takes from the service's configuration. */
export abstract class HttpSettings {
  /** Without one, the admin routes are off. */
  abstract readonly adminToken: string | undefined;
  /** Lets other machines read `/metrics`, and nothing else. */
  abstract readonly metricsToken: string | undefined;
  abstract readonly corsOrigins: readonly string[];
}

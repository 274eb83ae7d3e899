import type { DiscoveryService } from '@nestjs/core';

interface IndicatorService {
  check(key: string): { degraded?: unknown };
}

/**
 * Before version 12, Terminus has no degraded status, and an indicator that is down must throw: version 10
 * takes whatever is returned for a success. Terminus is not a dependency, so its providers are looked up by name.
 */
export function hasOldTerminus(discovery: DiscoveryService): boolean {
  const find = (name: string): unknown => discovery.getProviders().find((one) => one.name === name)?.instance;
  const indicators = find('HealthIndicatorService') as IndicatorService | undefined;
  return find('HealthCheckService') !== undefined && !indicators?.check('preheat').degraded;
}

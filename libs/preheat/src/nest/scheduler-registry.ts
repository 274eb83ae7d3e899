import { type DynamicModule, Module } from '@nestjs/common';
import type { CronJob } from '../cron.js';
import { importIfInstalled } from '../optional-import.js';

export const SCHEDULER_REGISTRY = Symbol('SchedulerRegistry');

export type JobKind = 'interval' | 'timeout' | 'cron';

/** What we use of the class of that name, since these types must compile without @nestjs/schedule. */
export interface SchedulerRegistry {
  doesExist(kind: JobKind, name: string): boolean;
  addInterval(name: string, timer: NodeJS.Timeout): void;
  addTimeout(name: string, timer: NodeJS.Timeout): void;
  addCronJob(name: string, job: CronJob): void;
  deleteInterval(name: string): void;
  deleteTimeout(name: string): void;
  deleteCronJob(name: string): void;
}

@Module({})
class SchedulerRegistryModule {}

/**
 * Provides the registry of the application's `ScheduleModule.forRoot`, if it has one. To import that module
 * ourselves would run the application's own jobs twice, and no one release of it takes both Nest 10 and Nest 12.
 */
export async function schedulerRegistry(): Promise<DynamicModule> {
  const schedule = await importIfInstalled(() => import('@nestjs/schedule'));
  const provider = {
    provide: SCHEDULER_REGISTRY,
    inject: schedule ? [{ token: schedule.SchedulerRegistry, optional: true }] : [],
    useFactory: (registry?: SchedulerRegistry) => registry ?? null,
  };
  return { module: SchedulerRegistryModule, providers: [provider], exports: [provider] };
}

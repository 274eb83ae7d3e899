import type { CronJob } from '../cron.js';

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

// Installed, cron takes 5 MB. Packing replaces this file with a bundle of it, so import it only from here.
export { CronJob, CronTime } from 'cron';

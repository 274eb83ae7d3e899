const UNKNOWN = '–';

export const count = (value: number) => value.toLocaleString('en', { maximumFractionDigits: 0 });

export const rate = (value: number) =>
  value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });

export const plural = (amount: number, noun: string) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Rounded down, so that only all is 100%. */
export const percent = (share = NaN) =>
  Number.isNaN(share) ? UNKNOWN : `${Math.floor(share * 1_000) / 10}%`;

export const size = (bytes: number) =>
  bytes < 2 ** 20 ? `${count(bytes / 2 ** 10)} kB` : `${rate(bytes / 2 ** 20)} MB`;

export function duration(milliseconds: number): string {
  if (milliseconds < 1_000) return `${count(milliseconds)} ms`;
  if (milliseconds < 120_000) return `${rate(milliseconds / 1_000)} s`;
  if (milliseconds < 7_200_000) return `${count(milliseconds / 60_000)} min`;
  return `${count(milliseconds / 3_600_000)} h`;
}

/** In the browser's time zone, as the form's times are, and with the year if it is not this one. */
export function moment(time: string | Date): string {
  const date = new Date(time);
  return date.toLocaleString(undefined, {
    year: date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
  });
}

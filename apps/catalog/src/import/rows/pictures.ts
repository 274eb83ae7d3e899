import type { Field } from '../headers/fields.js';
import type { ProductRow } from './product-row.js';

/** A comma inside an address, as in `/w_300,h_200/mug.jpg`, is no separator. */
const BETWEEN_PICTURES = /[|\n]|[,;]\s|[,;\s](?=https?:\/\/)|(?<=\.(?:jpe?g|png|webp|gif|avif))[,;]/i;

/** A web address or a file's path, and no `javascript:`, `data:` or `n/a`. */
const isPicture = (address: string): boolean => /^(?:https?:\/\/|[^:]*\.[^:.]+$)/i.test(address);

export function readPictures(row: ProductRow, field: Field = 'pictures'): string[] {
  const addresses = row.columns
    .of(field)
    .flatMap((column) => row.textIn(column)?.split(BETWEEN_PICTURES) ?? []);
  return [...new Set(addresses.map((address) => address.trim()).filter(isPicture))];
}

export function readPicturePosition(row: ProductRow): number | undefined {
  const text = row.text('picturePosition') ?? '';
  return /^\d{1,6}(?:[.,]0+)?$/.test(text) ? Number.parseInt(text) : undefined;
}

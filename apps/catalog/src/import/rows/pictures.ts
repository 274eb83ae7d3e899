import { isPictureAddress } from '../../products/pictures.js';
import type { Field } from '../headers/fields.js';
import { NO_VALUE, type ProductRow } from './product-row.js';

/** A comma inside an address, as in `/w_300,h_200/mug.jpg`, is no separator. */
const BETWEEN_PICTURES = /[|\n]|[,;]\s|[,;\s](?=https?:\/\/)|(?<=\.(?:jpe?g|png|webp|gif|avif))[,;]/i;

export function readPictures(row: ProductRow, field: Field = 'pictures'): string[] {
  const named = row.columns
    .of(field)
    .flatMap((column) => row.textIn(column)?.split(BETWEEN_PICTURES) ?? [])
    .map((address) => address.trim())
    .filter((address) => address && !NO_VALUE.test(address));
  const addresses = named.filter(isPictureAddress);
  if (addresses.length < named.length) row.assume('noAddress');
  return [...new Set(addresses)];
}

export function readPicturePosition(row: ProductRow): number | undefined {
  const text = row.text('picturePosition') ?? '';
  return /^\d{1,6}(?:[.,]0+)?$/.test(text) ? Number.parseInt(text) : undefined;
}

import { InvalidKeyError, SetupError } from '../../errors.js';
import { isOutage } from '../../postgres/outage.js';
import { InvalidSaleError } from '../../warmup/sale/sale-request.js';
import { UnknownCacheError } from '../admin/preheat-admin.js';

/** Why the dashboard's request was not done, in words for an operator. */
export interface Refusal {
  status: number;
  message: string;
  /** The field of the warm-up form that is at fault. */
  field?: string;
}

/** The request is not one that the page sends. */
export class MalformedRequestError extends Error {}

/** Throws any error that is not the library's to explain. */
export function refusalFor(error: unknown): Refusal {
  if (error instanceof InvalidSaleError) return { status: 400, message: error.fault, field: error.field };
  if (error instanceof InvalidKeyError || error instanceof MalformedRequestError)
    return { status: 400, message: error.message };
  if (error instanceof UnknownCacheError) return { status: 404, message: error.message };
  if (error instanceof SetupError) return { status: 409, message: error.message };
  if (isOutage(error)) return { status: 503, message: 'Postgres is busy or out of reach.' };
  throw error;
}

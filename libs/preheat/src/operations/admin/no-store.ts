import { Header } from '@nestjs/common';

/** Keeps an operator's answer out of every cache on its way. */
export const NoStore = () => Header('Cache-Control', 'no-store');

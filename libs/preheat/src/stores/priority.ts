/** Live work has a reader waiting for it. */
export type Priority = 'live' | 'background';

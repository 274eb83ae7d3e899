// Installed, zod takes 8 MB. Packing replaces this file with a bundle of it, so import it only from here.
export { z } from 'zod';

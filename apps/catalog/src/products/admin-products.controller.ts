import { editorController } from '../http/editor.controller.js';
import { ProductEditor } from './product.editor.js';
import { adminProductSchema, productChangeSchema, productDraftSchema } from './product.schemas.js';

export const AdminProductsController = editorController({
  path: 'products',
  noun: 'product',
  editor: ProductEditor,
  draft: productDraftSchema,
  change: productChangeSchema,
  answer: adminProductSchema,
  examples: {
    'Change a field': { service: 'Free delivery' },
    'Schedule a sale (where all variants cost the same)': {
      salePrice: '9.00',
      saleStartsAt: '2040-11-23T00:00:00+01:00',
      saleEndsAt: '2040-11-27T00:00:00+01:00',
    },
    'Call a sale off': { salePrice: null },
    Unpublish: { published: false },
    Publish: { published: true },
  },
});

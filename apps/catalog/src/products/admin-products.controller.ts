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
});

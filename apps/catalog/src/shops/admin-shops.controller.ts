import { editorController } from '../http/editor.controller.js';
import { ShopEditor } from './shop.editor.js';
import { shopChangeSchema, shopDraftSchema, shopSchema } from './shop.schemas.js';

export const AdminShopsController = editorController({
  path: 'shops',
  noun: 'shop',
  editor: ShopEditor,
  draft: shopDraftSchema,
  change: shopChangeSchema,
  answer: shopSchema,
});

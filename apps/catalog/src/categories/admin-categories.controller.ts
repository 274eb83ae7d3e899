import { editorController } from '../http/editor.controller.js';
import { CategoryEditor } from './category.editor.js';
import { categoryChangeSchema, categoryDraftSchema, categorySchema } from './category.schemas.js';

export const AdminCategoriesController = editorController({
  path: 'categories',
  noun: 'category',
  editor: CategoryEditor,
  draft: categoryDraftSchema,
  change: categoryChangeSchema,
  answer: categorySchema,
});

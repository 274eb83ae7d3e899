import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { insertRow, updateRow } from '../database/write-rows.js';
import { Editor } from '../http/editor.js';
import { ConflictError } from '../http/faults.js';
import { SHOP_SQL } from './shop.cache.js';
import { Shop } from './shop.entity.js';
import type { ShopChange, ShopDraft } from './shop.schemas.js';

@Injectable()
export class ShopEditor extends Editor<ShopDraft, ShopChange> {
  protected readonly noun = 'shop';
  protected readonly entity = Shop;
  protected readonly sql = SHOP_SQL;

  protected insert(manager: EntityManager, draft: ShopDraft): Promise<string> {
    return insertRow(manager.getRepository(Shop), draft);
  }

  protected update(manager: EntityManager, id: string, change: ShopChange): Promise<void> {
    return updateRow(manager.getRepository(Shop), id, change);
  }

  protected explain(constraint: string): Error | undefined {
    if (constraint !== 'products_shop_id_fkey') return undefined;
    return new ConflictError(
      'The shop still has products. Delete them, or move them to another shop, first.',
    );
  }
}

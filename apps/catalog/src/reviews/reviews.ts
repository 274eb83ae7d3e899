import { Injectable } from '@nestjs/common';
import { type Page, readPage } from '../http/blocks.js';
import type { Paging } from '../http/paging.js';
import { DeepReviewCache, REVIEW_BLOCK_SIZE, type ReviewBlock, ReviewCache } from './review.cache.js';

const FIRST_DEEP_BLOCK = 20;

export type ReviewPage = Page<ReviewBlock> & Pick<ReviewBlock, 'averageRating'>;

@Injectable()
export class Reviews {
  constructor(
    private readonly recent: ReviewCache,
    private readonly deep: DeepReviewCache,
  ) {}

  async page(productId: string, paging: Paging): Promise<ReviewPage> {
    const page = await readPage(paging, REVIEW_BLOCK_SIZE, (block) =>
      (block < FIRST_DEEP_BLOCK ? this.recent : this.deep).read({ productId, block }),
    );
    return { ...page, averageRating: page.parts[0]?.value?.averageRating ?? null };
  }
}

import { Body, Controller, Delete, Headers, HttpCode, Param, Patch, Post, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { ApiCurrent, ApiEdit, EditorRoutes, sendCurrent } from '../http/editor.controller.js';
import { parseId } from '../http/ids.js';
import { ApiExamples } from '../http/openapi.js';
import { ProductEditor } from './product.editor.js';
import {
  adminProductSchema,
  type VariantInput,
  variantChangeSchema,
  variantDraftSchema,
} from './product.schemas.js';

/** One variant at a time. A variant is a part of its product, so the ETag and the answer are the product's. */
@Controller('admin/products/:id/variants')
@EditorRoutes()
@ApiEdit('product or variant')
export class AdminVariantsController {
  constructor(private readonly editor: ProductEditor) {}

  @Post()
  @ApiOperation({ summary: 'Add a variant to a product' })
  @ApiCurrent(201, 'product', adminProductSchema)
  async add(
    @Param('id') id: string,
    @Body({ schema: variantDraftSchema }) variant: VariantInput,
    @Res() reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<void> {
    sendCurrent(reply, await this.editor.saveVariant(parseId(id), variant, ifMatch));
  }

  @Patch(':variantId')
  @ApiOperation({ summary: 'Change the given fields of one variant, and leave the others alone' })
  @ApiExamples({
    'Change its price and stock': { price: '52.00', stock: 8 },
    'Schedule a sale': {
      salePrice: '39.00',
      saleStartsAt: '2040-11-23T00:00:00+01:00',
      saleEndsAt: '2040-11-27T00:00:00+01:00',
    },
    'Call a sale off': { salePrice: null },
  })
  @ApiCurrent(200, 'product', adminProductSchema)
  async change(
    @Param('id') id: string,
    @Param('variantId') variantId: string,
    @Body({ schema: variantChangeSchema }) change: VariantInput,
    @Res() reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<void> {
    const variant = { ...change, id: parseId(variantId, 'variantId') };
    sendCurrent(reply, await this.editor.saveVariant(parseId(id), variant, ifMatch));
  }

  @Delete(':variantId')
  @HttpCode(204)
  @ApiOperation({ summary: 'Delete one variant' })
  @ApiResponse({ status: 204, description: 'The variant is gone.' })
  async remove(
    @Param('id') id: string,
    @Param('variantId') variantId: string,
    @Headers('if-match') ifMatch?: string,
  ): Promise<void> {
    await this.editor.removeVariant(parseId(id), parseId(variantId, 'variantId'), ifMatch);
  }
}

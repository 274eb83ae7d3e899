import {
  Body,
  Controller,
  Delete,
  Get,
  Headers,
  HttpCode,
  Inject,
  Param,
  Patch,
  Post,
  Res,
  type Type,
} from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import { AdminOnly } from './admin.guard.js';
import type { Current, Editor } from './editor.js';
import { parseId } from './ids.js';
import { ApiProblems } from './openapi.js';

interface EditorRoutes<Draft, Change> {
  /** The plural in `/admin/<path>`. */
  path: string;
  noun: string;
  editor: Type<Editor<Draft, Change>>;
  draft: z.ZodType<Draft>;
  change: z.ZodType<Change>;
  answer: z.ZodType;
}

/** The four admin routes of one kind of record. */
export function editorController<Draft, Change>(routes: EditorRoutes<Draft, Change>): Type {
  const { path, noun } = routes;
  const answers = (status: number) =>
    ApiResponse({ status, description: `The ${noun}, with its ETag.`, standardSchema: routes.answer });
  const conflict = { 409: 'The write clashes with what is stored.' };
  const absent = { 404: `No ${noun} has this id.` };
  const refusals = ApiProblems({ ...absent, ...conflict, 412: 'The ETag in If-Match is out of date.' });
  const ifMatchHeader = ApiHeader({ name: 'if-match', required: false, description: 'The ETag last read.' });

  @Controller(`admin/${path}`)
  @ApiTags('Admin')
  @AdminOnly()
  @ApiProblems({
    400: 'A field is invalid. Nothing was written.',
    503: 'The database is out of reach. The detail says whether a write may have happened.',
  })
  class EditorController {
    constructor(@Inject(routes.editor) private readonly editor: Editor<Draft, Change>) {}

    @Get(':id')
    @ApiOperation({ summary: `Read a ${noun} from the database` })
    @answers(200)
    @ApiProblems(absent)
    async show(@Param('id') id: string, @Res() reply: FastifyReply): Promise<void> {
      send(reply, await this.editor.show(parseId(id)));
    }

    @Post()
    @ApiOperation({ summary: `Create a ${noun}` })
    @answers(201)
    @ApiProblems(conflict)
    async create(@Body({ schema: routes.draft }) draft: Draft, @Res() reply: FastifyReply): Promise<void> {
      const created = await this.editor.create(draft);
      send(reply.header('Location', `/${path}/${created.id}`), created);
    }

    @Patch(':id')
    @ApiOperation({ summary: `Change the given fields of a ${noun}` })
    @ifMatchHeader
    @answers(200)
    @refusals
    async change(
      @Param('id') id: string,
      @Body({ schema: routes.change }) change: Change,
      @Res() reply: FastifyReply,
      @Headers('if-match') ifMatch?: string,
    ): Promise<void> {
      send(reply, await this.editor.change(parseId(id), change, ifMatch));
    }

    @Delete(':id')
    @HttpCode(204)
    @ApiOperation({ summary: `Delete a ${noun}` })
    @ifMatchHeader
    @ApiResponse({ status: 204, description: `The ${noun} is gone.` })
    @refusals
    remove(@Param('id') id: string, @Headers('if-match') ifMatch?: string): Promise<void> {
      return this.editor.remove(parseId(id), ifMatch);
    }
  }

  // Logs and OpenAPI operation ids go by the class's name.
  return Object.defineProperty(EditorController, 'name', { value: `${routes.editor.name}Controller` });
}

function send(reply: FastifyReply, { json, version }: Current): void {
  void reply.header('ETag', version.etag).type('application/json; charset=utf-8').send(json);
}

import {
  applyDecorators,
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
import { ApiExamples, ApiProblems } from './openapi.js';

interface RecordKind<Draft, Change> {
  /** The plural in `/admin/<path>`. */
  path: string;
  noun: string;
  editor: Type<Editor<Draft, Change>>;
  draft: z.ZodType<Draft>;
  change: z.ZodType<Change>;
  answer: z.ZodType;
  /** Common changes, by what they do, for /docs to offer. */
  examples?: Record<string, object>;
}

export const EditorRoutes = () =>
  applyDecorators(
    ApiTags('Admin'),
    AdminOnly(),
    ApiProblems({
      400: 'A field is invalid. Nothing was written.',
      503: 'The database is out of reach. The detail says whether a write may have happened.',
    }),
  );

export const ApiCurrent = (status: number, noun: string, standardSchema: z.ZodType) =>
  ApiResponse({ status, description: `The ${noun}, with its ETag.`, standardSchema });

const CONFLICT = { 409: 'The write clashes with what is stored.' };
const absent = (noun: string) => ({ 404: `No ${noun} has this id.` });

/** Describes a write to a record that exists. */
export const ApiEdit = (noun: string) =>
  applyDecorators(
    ApiHeader({ name: 'if-match', required: false, description: 'The ETag last read.' }),
    ApiProblems({ ...absent(noun), ...CONFLICT, 412: 'The ETag in If-Match is out of date.' }),
  );

/** The four admin routes of one kind of record. */
export function editorController<Draft, Change>(routes: RecordKind<Draft, Change>): Type {
  const { path, noun, answer } = routes;

  @Controller(`admin/${path}`)
  @EditorRoutes()
  class EditorController {
    constructor(@Inject(routes.editor) private readonly editor: Editor<Draft, Change>) {}

    @Get(':id')
    @ApiOperation({ summary: `Read a ${noun} from the database` })
    @ApiCurrent(200, noun, answer)
    @ApiProblems(absent(noun))
    async show(@Param('id') id: string, @Res() reply: FastifyReply): Promise<void> {
      sendCurrent(reply, await this.editor.show(parseId(id)));
    }

    @Post()
    @ApiOperation({ summary: `Create a ${noun}` })
    @ApiCurrent(201, noun, answer)
    @ApiProblems(CONFLICT)
    async create(@Body({ schema: routes.draft }) draft: Draft, @Res() reply: FastifyReply): Promise<void> {
      const created = await this.editor.create(draft);
      sendCurrent(reply.header('Location', `/${path}/${created.id}`), created);
    }

    @Patch(':id')
    @ApiExamples(routes.examples)
    @ApiOperation({ summary: `Change the given fields of a ${noun}` })
    @ApiCurrent(200, noun, answer)
    @ApiEdit(noun)
    async change(
      @Param('id') id: string,
      @Body({ schema: routes.change }) change: Change,
      @Res() reply: FastifyReply,
      @Headers('if-match') ifMatch?: string,
    ): Promise<void> {
      sendCurrent(reply, await this.editor.change(parseId(id), change, ifMatch));
    }

    @Delete(':id')
    @HttpCode(204)
    @ApiOperation({ summary: `Delete a ${noun}` })
    @ApiResponse({ status: 204, description: `The ${noun} is gone.` })
    @ApiEdit(noun)
    remove(@Param('id') id: string, @Headers('if-match') ifMatch?: string): Promise<void> {
      return this.editor.remove(parseId(id), ifMatch);
    }
  }

  // Logs and OpenAPI operation ids go by the class's name.
  return Object.defineProperty(EditorController, 'name', { value: `${routes.editor.name}Controller` });
}

export function sendCurrent(reply: FastifyReply, { json, version }: Current): void {
  void reply.header('ETag', version.etag).type('application/json; charset=utf-8').send(json);
}

import {
  BadRequestException,
  Controller,
  HttpCode,
  PayloadTooLargeException,
  Post,
  Query,
  Req,
  UnsupportedMediaTypeException,
} from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { AdminOnly } from '../http/admin.guard.js';
import { ApiProblems } from '../http/openapi.js';
import { FileTooLargeError, ImportError } from './import-error.js';
import { type ImportOptions, importOptionsSchema } from './import-options.js';
import { type ImportReport, importReportSchema } from './import-report.js';
import { checkFileSize } from './limits.js';
import { type Answer, OpenQuestions, toShell } from './questions.js';
import { Uploads } from './uploads.js';

export const IMPORTS_PATH = '/admin/imports';

@Controller(IMPORTS_PATH)
@ApiTags('Admin')
@AdminOnly()
export class ImportsController {
  constructor(private readonly uploads: Uploads) {}

  @Post()
  @HttpCode(200)
  @ApiOperation({ summary: 'Import a product file' })
  @ApiConsumes('application/octet-stream')
  @ApiBody({
    description: 'A CSV, TSV, xlsx or JSON Lines file, or a Google Merchant feed in XML.',
    schema: { type: 'string', format: 'binary' },
  })
  @ApiResponse({
    status: 200,
    description: 'Every instance serves the import.',
    standardSchema: importReportSchema,
  })
  @ApiProblems({
    400: 'The file or an option is at fault, or the file leaves `questions` open. Nothing was changed.',
    413: 'The file is too large.',
    415: 'The body is a form, and not the file itself.',
  })
  async import(
    @Query({ schema: importOptionsSchema }) options: ImportOptions,
    @Req() { raw: request, protocol, host }: FastifyRequest,
  ): Promise<ImportReport> {
    if (/^multipart\//i.test(request.headers['content-type'] ?? '')) {
      throw new UnsupportedMediaTypeException('Send the file itself as the body: curl --data-binary @FILE');
    }
    try {
      checkFileSize(Number(request.headers['content-length'] ?? 0));
      return await this.uploads.import(request, options);
    } catch (error) {
      if (error instanceof OpenQuestions)
        throw new OpenQuestions(error.questions, (answers) =>
          curlCommand(`${protocol}://${host}${request.url}`, answers),
        );
      if (error instanceof FileTooLargeError) throw new PayloadTooLargeException(error.message);
      throw error instanceof ImportError ? new BadRequestException(error.message) : error;
    }
  }
}

function curlCommand(url: string, answers: Answer[]): string {
  const query = new URLSearchParams(answers.map(({ option, value }): [string, string] => [option, value]));
  const address = toShell([`${url}${url.includes('?') ? '&' : '?'}${query.toString()}`]);
  return `curl -H "Authorization: Bearer $ADMIN_TOKEN" --data-binary @FILE ${address}`;
}

import { Controller, Get, Param } from '@nestjs/common';
import { SendAnswer } from 'nestjs-preheat';
import { NoteCache } from './note.cache.js';
import { NotesService } from './notes.service.js';

@Controller()
export class NotesController {
  constructor(
    private readonly notes: NoteCache,
    private readonly service: NotesService,
  ) {}

  @Get('notes/:id')
  @SendAnswer()
  find(@Param('id') id: string) {
    return this.notes.read(id);
  }

  @Get('topics/:topic')
  about(@Param('topic') topic: string) {
    return this.service.about(topic);
  }
}

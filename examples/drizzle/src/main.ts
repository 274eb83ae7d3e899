import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { PreheatModule } from 'nestjs-preheat';
import { pool } from './database.js';
import { NoteCache } from './note.cache.js';
import { NotesController } from './notes.controller.js';
import { NotesService } from './notes.service.js';

@Module({
  imports: [PreheatModule.forRoot({ pool, queries: true, redis: process.env.REDIS_URL })],
  providers: [NoteCache, NotesService],
  controllers: [NotesController],
})
class AppModule {}

const app = await NestFactory.create(AppModule, new FastifyAdapter());
await app.enableShutdownHooks().listen(process.env.PORT ?? 3000, '127.0.0.1');

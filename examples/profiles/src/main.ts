import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

async function main(): Promise<void> {
  const app = await NestFactory.create(AppModule);
  await app.enableShutdownHooks().listen(process.env.PORT ?? 3000, '127.0.0.1');
}

void main();

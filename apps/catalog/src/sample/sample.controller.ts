import { Controller, Param } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { ReadyBody } from 'nestjs-preheat';
import { fixedAnswer, type Read, ReadRoute } from '../http/read-route.js';
import { drawAll } from './drawings.js';

@Controller('sample')
@ApiExcludeController()
export class SampleController {
  private readonly pictures = new Map(
    drawAll().map(([name, svg]) => [name, new ReadyBody(svg, 'image/svg+xml')]),
  );

  @ReadRoute(':name', { summary: 'A picture of the sample catalog' })
  picture(@Param('name') name: string): Read {
    return fixedAnswer(this.pictures.get(name));
  }
}

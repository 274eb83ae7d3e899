import { Controller } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { ReadyBody } from 'nestjs-preheat';
import { fixedAnswer, type Read, type ReadRequest, ReadRoute } from '../http/read-route.js';
import { drawAll } from './drawings.js';

@Controller('sample')
@ApiExcludeController()
export class SampleController {
  private readonly pictures = new Map(
    drawAll().map(([name, svg]) => [name, new ReadyBody(svg, 'image/svg+xml')]),
  );

  @ReadRoute(':name', { summary: 'A picture of the sample catalog' })
  picture({ params }: ReadRequest<'name'>): Read {
    return fixedAnswer(this.pictures.get(params.name));
  }
}

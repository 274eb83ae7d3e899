import { Controller } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { PreheatAdminController } from 'nestjs-preheat';
import { AdminOnly } from '../http/admin.guard.js';

@Controller('admin')
@AdminOnly()
@ApiTags('Operations')
export class CacheAdminController extends PreheatAdminController {}

import { Controller, UseGuards } from '@nestjs/common';
import { PreheatAdminController, PreheatDashboardController, SaleWarmupController } from 'nestjs-preheat';
import { StaffGuard } from './staff.guard.js';

@Controller('admin/dashboard')
@UseGuards(StaffGuard)
export class DashboardController extends PreheatDashboardController {}

@Controller('admin/cache')
@UseGuards(StaffGuard)
export class CacheAdminController extends PreheatAdminController {}

@Controller('admin/cache/warmups')
@UseGuards(StaffGuard)
export class WarmupsController extends SaleWarmupController {}

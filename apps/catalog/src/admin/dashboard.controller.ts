import { Controller, type ExecutionContext, Injectable, UseGuards } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { type DashboardSubject, PreheatDashboardController } from 'nestjs-preheat';
import { AdminGuard } from '../http/admin.guard.js';
import { ProductGroups } from './product-groups.js';

/** The page holds no data and asks for the token itself, so it is public wherever the admin routes are on. */
@Injectable()
class DashboardGuard extends AdminGuard {
  override canActivate(context: ExecutionContext): boolean {
    const isPage = context.getHandler() === DashboardController.prototype.page;
    return (isPage && Boolean(this.settings.adminToken)) || super.canActivate(context);
  }
}

@Controller('admin')
@UseGuards(DashboardGuard)
@ApiExcludeController()
export class DashboardController extends PreheatDashboardController {
  protected override readonly subject: DashboardSubject;

  constructor({ categoryId, shopId }: ProductGroups) {
    super();
    this.subject = { cache: 'product', noun: 'product', groups: [categoryId, shopId] };
  }
}

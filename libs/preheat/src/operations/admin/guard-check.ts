import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GUARDS_METADATA, PATH_METADATA } from '@nestjs/common/constants.js';
import { ApplicationConfig, DiscoveryService, HttpAdapterHost, MetadataScanner } from '@nestjs/core';
import { SetupError } from '../../errors.js';
import { PreheatDashboardController } from '../dashboard/dashboard.controller.js';
import { PreheatAdminController } from './admin.controller.js';
import { SaleWarmupController } from './sale-warmup.controller.js';

const CONTROLLERS = [PreheatAdminController, PreheatDashboardController, SaleWarmupController];

type Methods = Record<string, object>;

const hasGuard = (owner: object) =>
  ((Reflect.getMetadata(GUARDS_METADATA, owner) ?? []) as unknown[]).length > 0;

/** The operator's routes check no credentials, so an application that mounts them with no guard does not boot. */
@Injectable()
export class AdminGuardCheck implements OnModuleInit {
  constructor(
    private readonly config: ApplicationConfig,
    private readonly discovery: DiscoveryService,
    private readonly scanner: MetadataScanner,
    private readonly host: HttpAdapterHost,
  ) {}

  onModuleInit(): void {
    // A script that loads the modules without a server mounts nothing, and has not added its global guards.
    if (!this.host.httpAdapter) return;
    if (this.config.getGlobalGuards().length + this.config.getGlobalRequestGuards().length > 0) return;
    for (const { metatype } of this.discovery.getControllers()) {
      const methods = metatype?.prototype as Methods | undefined;
      const base = CONTROLLERS.find((each) => methods instanceof each);
      if (!metatype || !methods || !base || hasGuard(metatype)) continue;
      const isOpen = this.scanner
        .getAllMethodNames(base.prototype)
        .map((name) => methods[name] as object)
        .some((method) => Reflect.hasMetadata(PATH_METADATA, method) && !hasGuard(method));
      if (isOpen) {
        throw new SetupError(
          `${metatype.name} extends ${base.name} and has no guard, so anyone could use its routes. ` +
            'Add @UseGuards(YourGuard) to the class.',
        );
      }
    }
  }
}

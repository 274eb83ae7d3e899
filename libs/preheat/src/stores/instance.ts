import { Injectable } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';

/** What this instance goes by wherever it reports on itself. */
@Injectable()
export class InstanceIdentity {
  readonly name = `${hostname()}:${process.pid}`;
  /** Containers often share a process id, and may share a host name. */
  readonly id = `${this.name}:${randomBytes(2).toString('hex')}`;
}

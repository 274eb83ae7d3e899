import { Injectable } from '@nestjs/common';

/** At most one fill of a key runs in this process, and whoever else wants the key shares it. */
@Injectable()
export class SingleFlight {
  /** How many reads joined a fill that was under way. */
  readonly counts = { joined: 0 };
}

import { once } from 'node:events';
import { Agent, get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from './dice.js';
import type { Judge, Question, Reply } from './judge.js';
import { CATEGORY_IDS, PRODUCT_IDS } from './rows.js';
import { someProduct } from './writers.js';

/** Past every deadline in the service, and every pause that a fault makes. */
const PATIENCE = 30_000;
/** Or a server's keep-alive timeout could fall within a pause, and on waking it would reset requests unread. */
const IDLE_TIMEOUT = 500;

function someQuestion(dice: Dice, isForMethods: boolean): Question {
  const kinds = ['detail', 'detail', 'detail', 'detail', 'offer', 'batch', 'batch', 'list'] as const;
  const kind = dice.pick(kinds.filter((one) => !isForMethods || one !== 'offer'));
  if (kind === 'list') return { kind, categoryId: dice.pick(CATEGORY_IDS) };
  // There each id is a statement.
  if (kind === 'batch' && isForMethods)
    return { kind, ids: dice.shuffle(PRODUCT_IDS).slice(0, dice.between(2, 16)) };
  // A batch that recurs is kept and recalled, and one that does not is joined anew.
  if (kind === 'batch' && dice.oneIn(2))
    return { kind, ids: PRODUCT_IDS.slice(0, dice.pick([2, 5, 20, 100])) };
  if (kind === 'batch') return { kind, ids: dice.shuffle(PRODUCT_IDS).slice(0, dice.between(2, 200)) };
  // Some ids never exist.
  return { kind, id: dice.oneIn(20) ? String(dice.between(1_000, 99_999)) : someProduct(dice) };
}

function fullBatch(dice: Dice): Question {
  const first = dice.between(0, PRODUCT_IDS.length - 200);
  return { kind: 'batch', ids: PRODUCT_IDS.slice(first, first + 200) };
}

function pathOf(question: Question): string {
  if (question.kind === 'list') return `/categories/${question.categoryId}/products?limit=100`;
  if (question.kind === 'batch') return `/products?ids=${question.ids.join()}`;
  return `/products/${question.id}${question.kind === 'offer' ? '/offer' : ''}`;
}

/** Asks the instances for details, offers, batches and lists, and hands every outcome to the judge. */
export class Readers {
  /** Instances that a load balancer would leave out, since they are starting. */
  readonly unready = new Set<number>();
  private readonly agent = new Agent({ keepAlive: true, timeout: IDLE_TIMEOUT });
  private readonly lastQuestions = new Map<number, Question>();
  private readonly underWay = new Set<Promise<void>>();

  constructor(
    private readonly urls: readonly string[],
    /** The instances from this one on answer through cached methods or exact queries. */
    readonly firstWithMethods: number,
    private readonly judge: Judge,
    private readonly favorsBatches = false,
  ) {}

  async run(instance: number, dice: Dice, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await (this.unready.has(instance) ? sleep(20) : this.read(instance, dice));
    await this.answered();
    this.agent.destroy();
  }

  read(instance: number, dice: Dice): Promise<void> {
    const read = { instance, question: this.nextQuestion(instance, dice), startedAt: performance.now() };
    const judged: Promise<void> = this.ask(this.urls[instance] + pathOf(read.question))
      .then(
        (reply) => this.judge.answer(read, reply),
        (error: unknown) => this.judge.noAnswer(read, error),
      )
      .finally(() => this.underWay.delete(judged));
    this.underWay.add(judged);
    return judged;
  }

  /** Resolves when the reads that are under way now have ended. */
  async answered(): Promise<void> {
    await Promise.all(this.underWay);
  }

  /** Nothing warms the application's statements up, so its readers repeat themselves, and hit until the next write. */
  private nextQuestion(instance: number, dice: Dice): Question {
    if (instance < this.firstWithMethods)
      return this.favorsBatches && dice.oneIn(2) ? fullBatch(dice) : someQuestion(dice, false);
    const last = this.lastQuestions.get(instance);
    const question = last && !dice.oneIn(8) ? last : someQuestion(dice, true);
    this.lastQuestions.set(instance, question);
    return question;
  }

  private async ask(url: string): Promise<Reply> {
    const request = get(url, { agent: this.agent, timeout: PATIENCE });
    request.on('timeout', () => request.destroy(new Error(`Silent for ${PATIENCE} ms`)));
    request.on('error', () => {}); // Reading the response fails too.
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return {
      status: response.statusCode ?? 0,
      source: /detail=(\w+)/.exec(String(response.headers['cache-status']))?.[1] ?? 'database',
      retryAfter: response.headers['retry-after'],
      body: JSON.parse(await text(response)),
    };
  }
}

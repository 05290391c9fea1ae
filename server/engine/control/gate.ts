import { MillraceError } from "../../../sdk/model/errors.js";
import type { Limits } from "../../../sdk/model/limits.js";
import type { Database } from "../../store/database.js";
import type { NewExecution } from "../../store/insert-executions.js";
import {
  countQueued,
  lockQueue,
  moveQueued,
  type Queued,
  readFronts,
  readLines,
  setQueuedAtMost,
} from "../../store/queue.js";
import { findDeadlocked } from "./deadlocks.js";
import { limitsInForce } from "./limits.js";
import { describeScope, lineOfChild, Slots } from "./slots.js";

const LINE_PAGE = 500;

/**
 * One round of admission, under the queue's lock. Each queued execution stands in the line of the scope that was
 * full when it was last looked at, so a long line behind one hot key is passed over without being read.
 */
export class Gate {
  admitted = 0;
  readonly #tx: Database;
  readonly #limits: Limits;
  readonly #slots: Slots;
  readonly #queuedBefore: number;
  #queuedAtMost: number;
  #joined = 0;
  /** The first of each line of children, as last read. */
  #childFronts: Queued[] = [];

  private constructor(tx: Database, limits: Limits, queuedAtMost: number) {
    this.#tx = tx;
    this.#limits = limits;
    this.#slots = new Slots(tx, limits);
    this.#queuedBefore = this.#queuedAtMost = queuedAtMost;
  }

  /** Admits whoever in the queue has room, so that no newcomer gets ahead of them. */
  static async open(tx: Database): Promise<Gate> {
    const settings = await lockQueue(tx);
    const gate = new Gate(tx, limitsInForce(settings), settings.queuedAtMost);
    while (await gate.#advanceQueue());
    await gate.#breakDeadlocks();
    return gate;
  }

  async #breakDeadlocks(): Promise<void> {
    const children = await findDeadlocked(this.#tx, this.#childFronts);
    if (children.length === 0) return;
    await moveQueued(
      this.#tx,
      children.map(({ id }) => ({ id, queuedFor: null })),
    );
    this.admitted += children.length;
  }

  /** Gives whether there may be more to do. */
  async #advanceQueue(): Promise<boolean> {
    const slots = this.#slots;
    const fronts = await readFronts(this.#tx);
    this.#childFronts = fronts.filter(({ parentId, concurrencyKey }) => parentId && concurrencyKey);
    await slots.count(fronts);
    const roomFor = (queued: Queued): number => slots.roomFor(queued, queued.queuedFor as string);
    const lines = fronts
      .filter((front) => roomFor(front) > 0)
      .map((front) => ({ scope: front.queuedFor as string, count: Math.min(roomFor(front), LINE_PAGE) }));
    if (lines.length === 0) return false;
    const candidates = await readLines(this.#tx, lines);
    await slots.count(candidates);
    const unread = new Map(lines.map(({ scope, count }) => [scope, count]));
    const moved: Pick<Queued, "id" | "queuedFor">[] = [];
    let hasMore = false;
    for (const candidate of candidates) {
      const line = candidate.queuedFor as string;
      const full = roomFor(candidate) > 0 ? slots.take(candidate) : line;
      if (full !== line) moved.push({ id: candidate.id, queuedFor: full });
      if (full === null) this.admitted++;
      if (full === null && candidate.parentId === null)
        this.#queuedAtMost = Math.max(0, this.#queuedAtMost - 1);
      unread.set(line, (unread.get(line) as number) - 1);
      // The next of this line has not been read, and may rank above the candidates that remain.
      hasMore = unread.get(line) === 0 && roomFor(candidate) > 0;
      if (hasMore) break;
    }
    await moveQueued(this.#tx, moved);
    return hasMore;
  }

  async prepare(newcomers: readonly NewExecution[]): Promise<void> {
    await this.#slots.count(newcomers);
    if (this.#queuedAtMost + newcomers.length <= this.#limits.queueCapacity) return;
    this.#queuedAtMost = await countQueued(this.#tx);
  }

  /** Admits a prepared newcomer or puts it in a line. Gives the refusal if it may do neither. */
  place(newcomer: NewExecution, mustQueue: boolean): MillraceError | undefined {
    newcomer.queuedFor = this.#slots.take(newcomer);
    if (newcomer.queuedFor === null) {
      this.admitted++;
      return undefined;
    }
    if (newcomer.parentId !== null) {
      newcomer.queuedFor = lineOfChild(newcomer);
      return undefined;
    }
    const { onLimit, queueCapacity } = this.#limits;
    const reason = `The limit of ${describeScope(newcomer.queuedFor)} is reached`;
    if (!mustQueue && onLimit === "REJECT")
      return new MillraceError("LIMIT_REACHED", `${reason}. Try again later.`);
    if (!mustQueue && this.#queuedAtMost + this.#joined >= queueCapacity) {
      return new MillraceError(
        "LIMIT_REACHED",
        `${reason}, and the queue is full at ${queueCapacity}. Try again later.`,
      );
    }
    this.#joined++;
    return undefined;
  }

  async close(): Promise<void> {
    const queuedAtMost = this.#queuedAtMost + this.#joined;
    if (queuedAtMost !== this.#queuedBefore) await setQueuedAtMost(this.#tx, queuedAtMost);
  }
}

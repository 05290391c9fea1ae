import { MillraceError } from "../../../sdk/model/errors.js";
import type { Limits } from "../../../sdk/model/limits.js";
import type { Database } from "../../store/database.js";
import type { NewExecution } from "../../store/insert-executions.js";
import {
  countQueued,
  lockQueue,
  moveQueued,
  type Queued,
  readFirstOfEachQueue,
  readQueues,
  setQueueLengthBound,
} from "../../store/queue.js";
import { limitsInForce } from "../catalog/limits.js";
import { findDeadlocked } from "./deadlocks.js";
import {
  type Candidate,
  describeScope,
  hasServerWideLimit,
  isQueuedChild,
  queueOfChild,
  Slots,
} from "./slots.js";

const QUEUE_PAGE = 500;

/**
 * One round of admission, under the admission lock. Each queued execution is in the slot queue of the limit that was
 * full when it was last considered, so a long queue for one busy key is skipped without being read.
 */
export class AdmissionRound {
  admitted = 0;
  readonly #tx: Database;
  readonly #limits: Limits;
  readonly #slots: Slots;
  readonly #lengthBoundBefore: number;
  #lengthBound: number;
  #joined = 0;
  /** The first of each queue of children, as last read. */
  #firstChildren: Queued[] = [];

  private constructor(tx: Database, limits: Limits, lengthBound: number) {
    this.#tx = tx;
    this.#limits = limits;
    this.#slots = new Slots(tx, limits);
    this.#lengthBoundBefore = this.#lengthBound = lengthBound;
  }

  /** First admits the executions in these queues that have room, so that no new one gets ahead of them. */
  static async open(tx: Database, queues: readonly string[]): Promise<AdmissionRound> {
    const settings = await lockQueue(tx);
    const round = new AdmissionRound(tx, limitsInForce(settings), settings.queueLengthBound);
    while (await round.#advanceQueues(queues));
    await round.#breakDeadlocks();
    return round;
  }

  async #breakDeadlocks(): Promise<void> {
    const children = await findDeadlocked(this.#tx, this.#firstChildren);
    if (children.length === 0) return;
    await moveQueued(
      this.#tx,
      children.map(({ id }) => ({ id, slotQueue: null })),
    );
    this.admitted += children.length;
  }

  /** Returns whether there may be more to do. */
  async #advanceQueues(names: readonly string[]): Promise<boolean> {
    const slots = this.#slots;
    // A server-wide slot may be due to the first of any queue.
    const firsts = await (hasServerWideLimit(this.#limits)
      ? readFirstOfEachQueue(this.#tx)
      : readQueues(
          this.#tx,
          names.map((name) => ({ name, count: 1 })),
        ));
    this.#firstChildren = firsts.filter(isQueuedChild);
    await slots.count(firsts);
    const roomFor = (queued: Queued): number => slots.roomFor(queued, queued.slotQueue as string);
    const queues = firsts
      .filter((first) => roomFor(first) > 0)
      .map((first) => ({ name: first.slotQueue as string, count: Math.min(roomFor(first), QUEUE_PAGE) }));
    if (queues.length === 0) return false;
    const candidates = await readQueues(this.#tx, queues);
    await slots.count(candidates);
    const unread = new Map(queues.map(({ name, count }) => [name, count]));
    const moved: Pick<Queued, "id" | "slotQueue">[] = [];
    let hasMore = false;
    for (const candidate of candidates) {
      const queue = candidate.slotQueue as string;
      const full = roomFor(candidate) > 0 ? slots.take(candidate) : queue;
      if (full !== queue) moved.push({ id: candidate.id, slotQueue: full });
      if (full === null) this.admitted++;
      if (full === null && candidate.parentId === null)
        this.#lengthBound = Math.max(0, this.#lengthBound - 1);
      unread.set(queue, (unread.get(queue) as number) - 1);
      // The next of this queue has not been read, and may rank above the candidates that remain.
      hasMore = unread.get(queue) === 0 && roomFor(candidate) > 0;
      if (hasMore) break;
    }
    await moveQueued(this.#tx, moved);
    return hasMore;
  }

  async prepare(arrivals: readonly Candidate[]): Promise<void> {
    await this.#slots.count(arrivals);
    if (this.#lengthBound + arrivals.length <= this.#limits.queueCapacity) return;
    this.#lengthBound = await countQueued(this.#tx);
  }

  /** Admits a prepared arrival or puts it in a queue. Returns the refusal if it may do neither. */
  place(
    arrival: Candidate & Pick<NewExecution, "slotQueue" | "ancestorIds">,
    mustQueue: boolean,
  ): MillraceError | undefined {
    arrival.slotQueue = this.#slots.take(arrival);
    if (arrival.slotQueue === null) {
      this.admitted++;
      return undefined;
    }
    if (arrival.parentId !== null) {
      arrival.slotQueue = queueOfChild(arrival);
      return undefined;
    }
    const { onLimit, queueCapacity } = this.#limits;
    const reason = `The limit of ${describeScope(arrival.slotQueue)} is reached`;
    if (!mustQueue && onLimit === "REJECT")
      return new MillraceError("LIMIT_REACHED", `${reason}. Try again later.`);
    if (!mustQueue && this.#lengthBound + this.#joined >= queueCapacity) {
      return new MillraceError(
        "LIMIT_REACHED",
        `${reason}, and the queue is full at ${queueCapacity}. Try again later.`,
      );
    }
    this.#joined++;
    return undefined;
  }

  async close(): Promise<void> {
    const lengthBound = this.#lengthBound + this.#joined;
    if (lengthBound !== this.#lengthBoundBefore) await setQueueLengthBound(this.#tx, lengthBound);
  }
}

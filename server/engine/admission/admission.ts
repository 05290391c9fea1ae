import pLimit from "p-limit";
import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { MillraceError } from "../../../sdk/model/errors.js";
import { type Database, transaction } from "../../store/database.js";
import { readSettings } from "../../store/definitions.js";
import { findByKeys } from "../../store/executions.js";
import { insertExecutions, type NewExecution } from "../../store/insert-executions.js";
import { readFirstOfEachQueue } from "../../store/queue.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { engineClosed } from "../base/errors.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { limitsInForce } from "../catalog/limits.js";
import { AdmissionRound } from "./round.js";
import { type Candidate, hasServerWideLimit, isQueuedChild, queuesAround, Slots } from "./slots.js";

interface Deps extends Pick<Services, "db" | "telemetry" | "wakeups"> {
  readonly catalog: Catalog;
}

const ROUND_STARTS = 1000;
const ROUND_BYTES = 16 * 1024 * 1024;

/** A start whose row has yet to be written. */
export interface PendingStart {
  readonly execution: NewExecution;
  /** Takes the row as it was written, or undefined if its idempotency key was already used or its key is not free. */
  resolve(created: NewExecution | undefined): void;
  reject(error: unknown): void;
}

/** Gives slots to executions, in rounds that each hold the admission lock. A start to which no limit applies never comes here. */
export class Admission {
  /** Runs one round, for the waiting starts and the queues that may have room. */
  readonly rounds: BackgroundJob;
  /** Looks through every queue, and then has a round run for those that can move. */
  readonly sweep: BackgroundJob;
  readonly #deps: Deps;
  readonly #starts: PendingStart[] = [];
  readonly #dueQueues = new Set<string>();
  // Rounds that waited in the database would each take a connection. And if this process then froze, each would get
  // the lock in turn, and hold up every peer until the database ended its transaction.
  readonly #oneAtATime = pLimit(1);
  #isClosed = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.rounds = backgroundJob(deps.telemetry, () => this.#round());
    this.sweep = backgroundJob(deps.telemetry, () => this.#sweep());
  }

  appliesTo({ concurrency }: WorkflowDefinition): boolean {
    return hasServerWideLimit(this.#deps.catalog.limits) || concurrency !== undefined;
  }

  /** Resolves like a `PendingStart`. */
  start(execution: NewExecution): Promise<NewExecution | undefined> {
    if (this.#isClosed) return Promise.reject(engineClosed());
    return new Promise((resolve, reject) => {
      this.#starts.push({ execution, resolve, reject });
      void this.rounds.request();
    });
  }

  /** Refuses further starts, and answers those that it has. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.rounds.request();
  }

  /** This execution has ended, and so has given up its slots. */
  release(execution: Candidate): void {
    for (const name of queuesAround(execution)) this.#dueQueues.add(name);
    void this.rounds.request();
  }

  /** Runs `work` in the transaction of a round, in which it can place these arrivals. */
  async inRound<Result>(
    arrivals: readonly Candidate[],
    work: (tx: Database, round: AdmissionRound) => Promise<Result>,
  ): Promise<Result> {
    const { db, wakeups } = this.#deps;
    const [result, admitted] = await this.#oneAtATime(() => {
      const queues = new Set([...this.#dueQueues, ...arrivals.flatMap(queuesAround)]);
      this.#dueQueues.clear();
      return transaction(db, async (tx) => {
        const round = await AdmissionRound.open(tx, [...queues]);
        const done = await work(tx, round);
        await round.close();
        return [done, round.admitted] as const;
      });
    });
    if (admitted > 0) wakeups.emit("claimable");
    return result;
  }

  /** It takes no lock, so that many queues do not hold up a start. The round counts the slots again. */
  async #sweep(): Promise<void> {
    const { db } = this.#deps;
    const firsts = await readFirstOfEachQueue(db);
    if (firsts.length === 0) return;
    const slots = new Slots(db, limitsInForce(await readSettings(db)));
    await slots.count(firsts);
    for (const first of firsts) {
      const name = first.slotQueue as string;
      // A queue of children is also checked for a deadlock.
      if (slots.roomFor(first, name) > 0 || isQueuedChild(first)) this.#dueQueues.add(name);
    }
    if (this.#dueQueues.size > 0) await this.rounds.request();
  }

  async #round(): Promise<void> {
    let bytes = 0;
    const over = this.#starts.findIndex(({ execution }, index) => {
      const isFull = index >= ROUND_STARTS || bytes >= ROUND_BYTES;
      bytes += execution.input.length;
      return isFull;
    });
    const starts = this.#starts.splice(0, over < 0 ? this.#starts.length : over);
    if (this.#starts.length > 0) void this.rounds.request();
    try {
      const executions = starts.map((start) => start.execution);
      const outcomes = await this.inRound(executions, (tx, round) => admitStarts(tx, round, executions));
      for (const [index, { execution, resolve, reject }] of starts.entries()) {
        const outcome = outcomes[index];
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome ? execution : undefined);
        if (outcome === true) this.#deps.wakeups.emit("queued", execution);
        // It was counted as taking a slot.
        if (outcome === false) void this.sweep.request();
      }
    } catch (error) {
      for (const start of starts) start.reject(error);
      throw error;
    }
  }
}

/** For each: whether it was created, or its refusal. A repeated key takes no slot and is never refused one. */
async function admitStarts(
  tx: Database,
  round: AdmissionRound,
  executions: readonly NewExecution[],
): Promise<(boolean | MillraceError)[]> {
  if (executions.length === 0) return [];
  const hasKeys = executions.some((execution) => execution.idempotencyKey !== null);
  const earlier = hasKeys ? await findByKeys(tx, executions) : [];
  await round.prepare(executions);
  const keys = new Set<string>();
  const placed: NewExecution[] = [];
  const refusals = executions.map((execution, index) => {
    const key = `${execution.namespace}/${execution.workflowId}/${execution.idempotencyKey ?? execution.id}`;
    if (earlier[index] || keys.has(key)) return undefined;
    const refusal = round.place(execution, false);
    if (refusal) return refusal;
    keys.add(key);
    placed.push(execution);
    return undefined;
  });
  const created = await insertExecutions(tx, placed);
  return executions.map((execution, index) => refusals[index] ?? created.has(execution.id));
}

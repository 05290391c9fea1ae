import type { PlanNode } from "../../../sdk/format/plan.js";
import type { LogLevel } from "../../../sdk/model/attempts.js";
import type { Transaction } from "../../../sdk/model/transaction.js";
import type { State, SuspendResult, Task } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import { type RawMessage, withMetadata } from "../../nodes/message.js";
import type { Payload } from "../../payloads/payload.js";
import { familyOf } from "../../store/shared-values.js";
import { inEmptyContext } from "../base/empty-context.js";
import { AttemptLog, logLine } from "./attempt-log.js";
import type { Delivery } from "./delivery.js";
import { backoffMs, traitsOf } from "./failure-policy.js";
import { encodeProgress, type Report, workIdOf } from "./progress-reports.js";
import type { NodeContext } from "./run-context.js";

export interface AttemptOwner extends NodeContext {
  reportProgress(report: Report): void;
}

/** One call of a handler, as the handler sees it. */
export class Attempt implements Task {
  readonly executionId: string;
  readonly input: Payload;
  readonly key: string;
  readonly attempt: number;
  readonly arrivedAt: number;
  readonly state: State | undefined;
  readonly answer: SuspendResult | undefined;
  readonly delivery: Delivery;
  readonly message: RawMessage;
  /** The iteration that this call ended, if it said so. */
  iteration: number | undefined;
  /** What its side effect returned, if the node has an `undo`. */
  result: Payload | undefined;
  /** It has returned, timed out or been cut off. Nothing more from it counts. */
  isOver = false;
  logged: AttemptLog | undefined;
  #hasReported = false;
  readonly #runner: AttemptOwner;
  #controller: AbortController | undefined;

  constructor(runner: AttemptOwner, delivery: Delivery) {
    const { run, node } = runner;
    const { attempt, state, phase } = delivery.state;
    const scope = run.record.keyScopes?.[node.index]?.findLast(([, after]) => after < delivery.position);
    this.#runner = runner;
    this.delivery = delivery;
    this.executionId = run.id;
    this.input = run.input;
    this.key = `${scope?.[0] ?? run.id}-${node.index}-${delivery.position}`;
    this.attempt = attempt;
    // For a node that a fork cleared, its parents' recorded output arrives when the fork was made.
    this.arrivedAt = Math.max(delivery.at, scope?.[2] ?? 0);
    this.state = state;
    this.answer = phase.kind === "ready" ? phase.answer : undefined;
    this.message = node.policy.retry
      ? withMetadata(delivery.message, { attempt: this.attempt })
      : delivery.message;
  }

  get retriedAt(): number | undefined {
    const { fork, createdAt } = this.#runner.run.record;
    return fork?.kind === "retry" || fork?.kind === "redo" ? createdAt : undefined;
  }

  now(): number {
    return this.#runner.run.host.clock.now();
  }

  abortSignal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  progress(data: unknown, key: string = this.key): void {
    if (this.isOver) return;
    this.#runner.reportProgress({
      messageId: this.message.envelope.id,
      attempt: this.attempt > 1 ? this.attempt : undefined,
      workId: this.#hasReported ? undefined : workIdOf(key),
      data: encodeProgress(this.#runner.run, data),
    });
    this.#hasReported = true;
  }

  log(level: LogLevel, message: unknown, fields: unknown): void {
    const { run, node } = this.#runner;
    const line = logLine(this.now(), level, message, fields);
    const ids = { nodeId: node.id, messageId: this.message.envelope.id, attempt: this.attempt };
    run.host.telemetry.stepLogged(run.record, ids, line);
    if (this.isOver) return;
    this.logged ??= new AttemptLog();
    this.logged.add(line);
  }

  willRetry(error: unknown): boolean {
    const { id, policy } = this.node;
    return backoffMs(policy.retry, describeFailure(error, id), traitsOf(error), this.attempt) !== undefined;
  }

  endIteration(iteration: number): void {
    this.iteration = iteration;
  }

  once(transaction: Transaction, names: readonly string[], work: () => unknown): Promise<unknown> {
    const { host, record } = this.#runner.run;
    return host.transactions.once(familyOf(record), transaction, names, work);
  }

  keepResult(result: Payload): void {
    this.result = result;
  }

  abort(reason: Error): void {
    this.#controller ??= new AbortController();
    // The step's listeners run at once.
    inEmptyContext(() => this.#controller?.abort(reason));
  }

  get isAborted(): boolean {
    return this.#controller?.signal.aborted === true;
  }

  get node(): PlanNode {
    return this.#runner.node;
  }
}

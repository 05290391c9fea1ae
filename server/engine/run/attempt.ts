import type { JsonText } from "../../../sdk/format/json.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import type { PlanNode } from "../../../sdk/format/plan.js";
import type { Transaction } from "../../../sdk/model/transaction.js";
import type { PauseResult, State, Task } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import { type RawMessage, withMetadata } from "../../nodes/message.js";
import type { Payload } from "../../payloads/payload.js";
import { familyOf } from "../../store/shared-values.js";
import { inEmptyContext } from "../base/empty-context.js";
import type { Delivery } from "./delivery.js";
import { backoffMs, traitsOf } from "./failure-policy.js";
import type { NodeContext } from "./run-context.js";

export interface AttemptOwner extends NodeContext {
  reportProgress(messageId: string, data: JsonText): void;
}

/** One call of a handler, as the handler sees it. */
export class Attempt implements Task {
  readonly executionId: string;
  readonly input: Payload;
  readonly key: string;
  readonly attempt: number;
  readonly arrivedAt: number;
  readonly state: State | undefined;
  readonly answer: PauseResult | undefined;
  readonly delivery: Delivery;
  readonly message: RawMessage;
  /** The iteration that this call ended, if it said so. */
  iteration: number | undefined;
  /** What its side effect returned, if the node has an `undo`. */
  result: Payload | undefined;
  /** It has returned, timed out or been cut off. Nothing more from it counts. */
  isOver = false;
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

  now(): number {
    return this.#runner.run.host.clock.now();
  }

  abortSignal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  progress(data: unknown): void {
    const runner = this.#runner;
    if (this.isOver) return;
    runner.reportProgress(
      this.message.envelope.id,
      encodePayload(data, runner.run.host.settings.maxMessageBytes),
    );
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

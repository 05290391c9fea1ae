import type { PlanNode } from "../../../sdk/format/plan.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { Task } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import type { RawMessage } from "../../nodes/message.js";
import type { Payload } from "../../payloads/payload.js";
import { isOutage } from "../../store/database-error.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { familyOf } from "../../store/shared-values.js";
import { monotonicClock } from "../base/clock.js";
import { inEmptyContext } from "../base/empty-context.js";
import type { Services } from "../base/services.js";
import { logLine } from "../run/attempt-log.js";
import { attemptTimedOut, stopping } from "../run/effects.js";
import { backoffMs, traitsOf } from "../run/failure-policy.js";
import type { Action } from "./action-code.js";

export type CallDeps = Pick<Services, "clock" | "telemetry" | "transactions">;

export interface CallRequest extends Pick<Task, "key" | "undoes" | "attempt"> {
  readonly action: Action;
  /** The node that errors name. */
  readonly nodeId: string;
  read(): Promise<{ readonly message: RawMessage; readonly input: Payload }>;
}

/** Nothing is recorded for a call that was cut off. `retryAt` is null once a failed one is out of attempts. */
export type CallOutcome =
  "done" | "cutOff" | { readonly failure: StoredFailure; readonly retryAt: number | null };

const CUT_OFF = stopping();

/** An attempt that has not returned. */
export interface RunningCall {
  readonly executionId: string;
  readonly node: PlanNode;
  abortSignal(): AbortSignal;
}

/** The attempts at one ended execution's undos and `onEnd`. */
export class ActionCalls {
  /** No attempt begins any more. */
  isHalted = false;
  readonly #deps: CallDeps;
  readonly #running = new Map<RunningCall, (reason: Error) => void>();
  /** How many pieces of work are past their turn in line, whether in an attempt or reading or writing for it. */
  #active = 0;
  #cancelCutOff: (() => void) | undefined;

  constructor(deps: CallDeps) {
    this.#deps = deps;
  }

  get running(): RunningCall[] {
    return [...this.#running.keys()];
  }

  /** Whether nothing happens until an attempt returns. */
  get awaitsAttempts(): boolean {
    return this.#running.size > 0 && this.#active === this.#running.size;
  }

  async whileActive<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#active++;
    try {
      return await work();
    } finally {
      this.#active--;
    }
  }

  /** Cuts off whatever has not returned within the grace period. */
  halt(graceMs: number): void {
    this.isHalted = true;
    this.#cancelCutOff?.();
    if (this.#running.size === 0) return;
    this.#cancelCutOff = monotonicClock.at(monotonicClock.now() + graceMs, () => {
      for (const abort of this.#running.values()) abort(CUT_OFF);
    });
  }

  /** Throws only for an outage of the database. */
  async call(execution: ExecutionDetail, request: CallRequest): Promise<CallOutcome> {
    const { action, nodeId, attempt } = request;
    let hasRead = false;
    try {
      const payloads = await request.read();
      hasRead = true;
      if (this.isHalted) return "cutOff";
      await this.#attempt(execution, request, payloads);
      return "done";
    } catch (error) {
      if (error === CUT_OFF) return "cutOff";
      if (!hasRead && isOutage(error)) throw error;
      const failure = describeFailure(error, nodeId);
      this.#deps.telemetry.attemptFailed(execution, failure, attempt);
      const backoff = backoffMs(action.node.policy.retry, failure, traitsOf(error), attempt);
      return { failure, retryAt: backoff === undefined ? null : this.#deps.clock.now() + backoff };
    }
  }

  async #attempt(
    execution: ExecutionDetail,
    { action: { node, handler }, nodeId, key, undoes, attempt }: CallRequest,
    { message, input }: Awaited<ReturnType<CallRequest["read"]>>,
  ): Promise<void> {
    const { clock, telemetry, transactions } = this.#deps;
    const controller = new AbortController();
    const ignore = (): void => {};
    const task: Task & RunningCall = {
      ...{ executionId: execution.id, node, input, key, undoes, attempt, arrivedAt: clock.now() },
      ...{ state: undefined, answer: undefined, progress: ignore, endIteration: ignore, keepResult: ignore },
      now: () => clock.now(),
      abortSignal: () => controller.signal,
      once: (...given) => transactions.once(familyOf(execution), ...given),
      willRetry: () => false,
      log: (...line) =>
        telemetry.stepLogged(
          execution,
          { nodeId, messageId: message.envelope.id, attempt },
          logLine(clock.now(), ...line),
        ),
    };
    const trace = telemetry.beginAttempt(execution, undoes === undefined ? nodeId : `${nodeId}/undo`);
    const limitMs = node.policy.elementTimeoutMs;
    let cancelTimeout: (() => void) | undefined;
    try {
      await new Promise((resolve, reject) => {
        const abort = (reason: Error): void => {
          reject(reason);
          inEmptyContext(() => controller.abort(reason));
        };
        this.#running.set(task, abort);
        if (limitMs !== undefined)
          cancelTimeout = clock.at(clock.now() + limitMs, () => abort(attemptTimedOut(limitMs)));
        Promise.resolve(trace.run(attempt, () => handler.handle(message, task))).then(resolve, reject);
      });
      trace.end();
    } catch (error) {
      trace.fail(error);
      throw error;
    } finally {
      cancelTimeout?.();
      this.#running.delete(task);
      if (this.#running.size === 0) this.#cancelCutOff?.();
    }
  }
}

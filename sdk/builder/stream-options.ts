import type { Duration } from "../format/duration.js";
import type { NodePolicy } from "../format/plan.js";
import type { LoopContext } from "./context.js";

export interface RetryOptions {
  /** 3 unless given. */
  readonly maxAttempts?: number;
  /** The first pause, which then doubles: 200 ms unless given. */
  readonly backoff?: Duration;
  /** The longest pause. The default is 1,024 times a `backoff` that is set, and at least 10 seconds. */
  readonly maxBackoff?: Duration;
  /** Retry only errors that have one of these as their name, `code` or class, or have a cause that does. */
  readonly retryOn?: readonly string[];
  readonly noRetryOn?: readonly string[];
}

/** What the engine applies to a node of any type. */
export interface PolicyOptions {
  /** Without it, a message has one attempt. */
  readonly retry?: RetryOptions;
  /** `CONTINUE` drops a message that is out of attempts. To handle it instead, use the node's `errors` stream. */
  readonly onError?: "FAIL" | "CONTINUE";
  /** Fails the node once it has dropped or set aside more messages than this. */
  readonly failureBudget?: { readonly maxFailures: number; readonly window?: Duration };
  /** After a `merge`: whether the node goes on when some of its parents fail. */
  readonly trigger?: NodePolicy["trigger"];
  /** Limit on the node as a whole, from its first message. */
  readonly deadline?: Duration;
}

export interface AttemptOptions extends PolicyOptions {
  /** Limit on one attempt: 10 minutes unless given. */
  readonly timeout?: Duration;
  /** Limit on the time without output or `progress`: none unless given. */
  readonly idleTimeout?: Duration;
}

export interface StepOptions extends AttemptOptions {
  /** How many messages are at work at once: 1 unless given. Output keeps input order. */
  readonly concurrency?: number;
}

export interface LoopOptions<Result, Input, Metadata> extends AttemptOptions {
  /** Ends the loop when it holds of an iteration's result. */
  readonly until: (result: Result, context: LoopContext<Input, Metadata>) => boolean;
  readonly maxIterations: number;
  /** Checked between iterations: none unless given. */
  readonly maxDuration?: Duration;
  /** A durable pause between iterations. */
  readonly interval?: Duration;
  /** Reaching a limit fails the message, unless this is `CONTINUE`. */
  readonly onLimit?: "FAIL" | "CONTINUE";
  /** A failed iteration fails the message (`ABORT`, unless given), counts towards `maxIterations` (`RETRY`, `SKIP`) or fails the execution. */
  readonly failureStrategy?: "ABORT" | "RETRY" | "SKIP" | "ESCALATE";
}

export interface SubWorkflowOptions<Single extends boolean = boolean> extends PolicyOptions {
  /** How many children run at once: 1 unless given. */
  readonly concurrency?: number;
  /** Cancels a child that takes longer, and fails its message: no limit unless given. */
  readonly timeout?: Duration;
  /** Emit the child's only result rather than `{ executionId, results }`. */
  readonly singleResult?: Single;
}

export interface WaitOptions<Decision extends string = string> {
  /** No limit unless given. */
  readonly timeout?: Duration;
  /** `approve` and `reject` unless given. Any but `reject` releases the message. */
  readonly decisions?: readonly Decision[];
  /** How many messages wait at once: 1 unless given. */
  readonly concurrency?: number;
  /**
   * How long a signal that comes before its wait is kept; `null` means as long as the execution lives. By default one
   * with an idempotency key never expires, and any other has 10 minutes, counted no sooner than the node's first wait.
   */
  readonly keepEarlySignal?: Duration | null;
}

export interface AggregateOptions {
  readonly size: number;
  /** Sends a partial batch this long after its first message. */
  readonly timeout?: Duration;
}

export interface JoinOptions<IsPartial extends boolean = boolean> extends Omit<PolicyOptions, "retry"> {
  /** Go on without the field of a stream that never sent the message, instead of failing. */
  readonly partial?: IsPartial;
}

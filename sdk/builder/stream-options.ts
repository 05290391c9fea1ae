import type { Duration } from "../format/duration.js";
import type { NodePolicy } from "../format/plan.js";
import type { Time } from "../format/time.js";
import type { LoopContext, MessageContext, UndoContext } from "./context.js";

export interface RetryOptions {
  /** The default is 3. */
  readonly maxAttempts?: number;
  /** The delay before the first retry, which then doubles. The default is 200 ms. */
  readonly backoff?: Duration;
  /** The longest delay. The default is 1,024 times a `backoff` that is set, and at least 10 seconds. */
  readonly maxBackoff?: Duration;
  /** Retry only errors that have one of these as their name, `code` or class, or have a cause that does. */
  readonly retryOn?: readonly string[];
  readonly noRetryOn?: readonly string[];
}

/** The options that the engine applies to a node of any type. */
export interface PolicyOptions {
  /** By default, a message has one attempt. */
  readonly retry?: RetryOptions;
  /** `CONTINUE` drops a message whose last attempt failed. To handle it instead, use the node's `errors` stream. */
  readonly onError?: "FAIL" | "CONTINUE";
  /** Fails the node once more than `maxFailures` messages have been dropped or sent to `errors`. */
  readonly failureBudget?: { readonly maxFailures: number; readonly window?: Duration };
  /** After a `merge`: whether the node continues when some of its parents fail. */
  readonly trigger?: NodePolicy["trigger"];
  /** Limit on the node as a whole, from its first message. */
  readonly deadline?: Duration;
}

export interface AttemptOptions extends PolicyOptions {
  /** Time limit for one attempt. The default is 10 minutes. */
  readonly timeout?: Duration;
  /** Limit on the time without output or `progress`. There is none by default. */
  readonly idleTimeout?: Duration;
}

export interface OrderOptions {
  /**
   * By default, output keeps the order of the input. With `false`, each message leaves when it is done, and frees its
   * slot while it waits for a retry, an interval or a signal. `gather` restores the order.
   */
  readonly ordered?: boolean;
}

export interface StepOptions extends AttemptOptions, OrderOptions {
  /** How many messages are processed at once. The default is 1. */
  readonly concurrency?: number;
}

/** The first argument of an `undo`. */
export interface Undone<Payload = unknown, Result = unknown> {
  /** What the step was called with. */
  readonly input: Payload;
  /** What it returned. It is undefined if no attempt returned, and the effect may have happened all the same. */
  readonly result: Result | undefined;
}

export interface UndoOptions<Payload = unknown, Result = unknown, Input = unknown, Metadata = unknown> {
  /** Runs for each message that the step may have begun, if the execution fails, times out or is cancelled. */
  readonly undo?: (undone: Undone<Payload, Result>, context: UndoContext<Input, Metadata>) => unknown;
  /** The default is 10 attempts, with a `backoff` of 1 second. */
  readonly undoRetry?: RetryOptions;
}

/** A limit on attempts that all the steps with its name share, across executions and servers. */
export interface LimitOptions<Payload = unknown, Input = unknown, Metadata = unknown> {
  readonly name: string;
  /** Each value has a limit of its own. */
  readonly key?: (payload: Payload, context: MessageContext<Input, Metadata>) => string | number;
  /** At most `max` attempts begin in any window of this length. */
  readonly rate?: { readonly max: number; readonly per: Duration };
  /** At most this many attempts run at once. */
  readonly concurrency?: number;
}

/** The options of whatever calls a function with side effects. */
export interface EffectOptions<Payload, Result, Input, Metadata>
  extends UndoOptions<Payload, Result, Input, Metadata> {
  readonly limit?: LimitOptions<Payload, Input, Metadata>;
}

export interface LoopOptions<Result, Input, Metadata> extends AttemptOptions {
  /** Ends the loop when it returns true for an iteration's result. */
  readonly until: (result: Result, context: LoopContext<Input, Metadata>) => boolean;
  readonly maxIterations: number;
  /** Time limit for the loop, checked between iterations. There is none by default. */
  readonly maxDuration?: Duration;
  /** A durable delay between iterations. */
  readonly interval?: Duration;
  /** Reaching a limit fails the message, unless this is `CONTINUE`. */
  readonly onLimit?: "FAIL" | "CONTINUE";
  /**
   * A failed iteration fails the message (`ABORT`, the default), counts towards `maxIterations` (`RETRY`, `SKIP`) or
   * fails the execution (`ESCALATE`).
   */
  readonly failureStrategy?: "ABORT" | "RETRY" | "SKIP" | "ESCALATE";
}

export interface SubWorkflowOptions<Single extends boolean = boolean> extends PolicyOptions, OrderOptions {
  /** How many children run at once. The default is 1. */
  readonly concurrency?: number;
  /** Cancels a child that takes longer, and fails its message. There is no limit by default. */
  readonly timeout?: Duration;
  /** Emit the child's only result rather than `{ executionId, results }`. */
  readonly singleResult?: Single;
}

export interface WaitOptions<Decision extends string = string, Payload = unknown, Context = MessageContext>
  extends OrderOptions {
  /** How long a message waits. There is no limit by default. */
  readonly timeout?: Duration | ((payload: Payload, context: Context) => Duration);
  /** The time at which a message stops waiting, in place of `timeout`. */
  readonly until?: (payload: Payload, context: Context) => Time;
  /**
   * For `waitForSignal` the default is `approve` and `reject`, and every decision except `reject` releases the message.
   * For `waitForAny` it is `approve` alone.
   */
  readonly decisions?: readonly Decision[];
  /** How many messages wait at once. The default is 1. */
  readonly concurrency?: number;
  /**
   * How long to keep a signal that arrives before its wait; `null` means until the execution ends. By default, a
   * signal with an idempotency key never expires, and any other expires after 10 minutes, counted no sooner than the
   * node's first wait.
   */
  readonly keepEarlySignal?: Duration | null;
}

export interface AggregateOptions {
  readonly size: number;
  /** Sends a partial batch this long after its first message. */
  readonly timeout?: Duration;
}

export interface JoinOptions<IsPartial extends boolean = boolean> extends Omit<PolicyOptions, "retry"> {
  /** If a stream never sends the message, omit its field instead of failing. */
  readonly partial?: IsPartial;
}

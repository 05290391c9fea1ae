import type { Json, JsonObject } from "../format/json.js";
import type { Jsonified } from "../format/jsonified.js";
import type { LogLevel } from "../model/attempts.js";
import type { Transaction } from "../model/transaction.js";

/** A result as it comes back from being stored. */
type Recorded<Result> = Result extends void ? undefined : Jsonified<Result>;

/** The second argument of every function in a workflow. `Metadata` is what the nodes upstream are known to add. */
export interface MessageContext<Input = unknown, Metadata = unknown> {
  readonly executionId: string;
  readonly messageId: string;
  readonly metadata: Metadata & JsonObject;
  /** The input that the execution was started with. */
  readonly input: Input;
  /** The time on the engine's clock, which a test can move. */
  readonly now: Date;
  /** Inside a split: the item's position, counting from 1. */
  readonly sequenceNumber: number | undefined;
  /** Inside a split: how many items it has. */
  readonly sequenceSize: number | undefined;
}

/** Each method stores a line with the attempt, and passes it to the server's logger. None throws. */
export type StepLog = Readonly<Record<LogLevel, (message: string, fields?: object) => void>>;

/** One of the signals that `takeSignals` gives to its function. */
export type TakenSignal<Data = Json> = {
  readonly data: Data;
  readonly decision: string;
  /** Who sent it, where that is known. */
  readonly by: string | null;
};

export interface StepContext<Input = unknown, Metadata = unknown, Progress = unknown>
  extends MessageContext<Input, Metadata> {
  /** Unique to this piece of work, and the same in every attempt, resume and retry. Pass it to what you call. */
  readonly idempotencyKey: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Fires when the attempt times out or the execution is cancelled. */
  readonly abortSignal: AbortSignal;
  /** Sends `data` to subscribers as an event, and resets any idle limit. */
  progress(data: Progress): void;
  readonly log: StepLog;
  /**
   * Calls `work`, and records its result in your transaction. Once that has committed, any other call with this name
   * for this piece of work gets the result instead.
   */
  once<Result>(
    transaction: Transaction,
    name: string,
    work: () => Result | PromiseLike<Result>,
  ): Promise<Recorded<Result>>;
}

/** The second argument of an `undo`. */
export interface UndoContext<Input = unknown, Metadata = unknown>
  extends Omit<StepContext<Input, Metadata>, "progress"> {
  /** The `idempotencyKey` that the step had. */
  readonly undoes: string;
}

/** The second argument of `onEnd`. */
export type EndContext<Input = unknown> = Pick<
  StepContext<Input>,
  "executionId" | "input" | "metadata" | "now" | "idempotencyKey" | "attempt" | "abortSignal" | "once" | "log"
>;

/** The second argument of a loop's `until`. */
export interface LoopContext<Input = unknown, Metadata = unknown> extends MessageContext<Input, Metadata> {
  /** Iterations done so far. */
  readonly iterationCount: number;
  readonly elapsedTimeMs: number;
}

import type { TakenSignal } from "../../sdk/builder/context.js";
import type { Json } from "../../sdk/format/json.js";
import type { PlanNode } from "../../sdk/format/plan.js";
import type { LimitRule } from "../../sdk/format/shared-limits.js";
import type { WorkflowFunction } from "../../sdk/format/workflow.js";
import type { LogLevel } from "../../sdk/model/attempts.js";
import type { StoredFailure } from "../../sdk/model/failure.js";
import type { Transaction } from "../../sdk/model/transaction.js";
import type { Payload } from "../payloads/payload.js";
import type { SharedValue } from "../payloads/shared-value.js";
import type { Emission, RawMessage } from "./message.js";

/** The part of pino's interface that Millrace uses. */
export type Logger = Record<"debug" | "info" | "warn" | "error", (fields: object, message: string) => void>;

/** What a node keeps in the journal: JSON, with shared values anywhere in it. */
export type State = Json | SharedValue | readonly State[] | { readonly [key: string]: State };

/** What a node type is given, once for each node of a workflow version, to make its behaviour. */
export interface NodeSetup {
  readonly node: PlanNode;
  readonly functions: ReadonlyMap<string, WorkflowFunction>;
  readonly allowCommands: readonly string[];
  readonly maxMessageBytes: number;
  readonly logger: Logger;
}

/**
 * Makes a value that is too large for one commit, a part in each turn. It may yield nothing to end a turn, and return
 * an answer to give up.
 */
export type PartMaker = Iterator<State | undefined, SuspendResult | undefined>;

/** What a suspension waits for. The engine has a `Suspension` for each kind. */
export type SuspendRequest =
  | { readonly kind: "timer"; readonly until: number }
  | {
      readonly kind: "parts";
      /** Once all are stored, the first comes back. To get the next, pass its `rest`. */
      readonly parts: PartMaker | readonly number[];
    }
  | {
      readonly kind: "wait";
      /** What the wait shows to whoever decides. In a loop it is not the message that reached the node. */
      readonly message: RawMessage;
      readonly expiresAt: number | null;
    }
  | {
      readonly kind: "child";
      readonly workflowId: string;
      /** Without it, the current one. */
      readonly revision: number | undefined;
      /** The engine wraps and checks it, as the child's input schema requires. */
      readonly input: Payload;
      readonly expiresAt: number | null;
    }
  /** For the signals with this name that have come. The same `key` gets those again that it got before. */
  | { readonly kind: "signals"; readonly name: string; readonly key: string }
  /** For all other nodes to end, and for the execution that continues this one to be ready. */
  | { readonly kind: "successor"; readonly input: Payload };

/** Asks to be called again with the same message. A suspension outlives the process. */
export interface Suspend {
  /** Without this, the call comes as soon as the suspension is on disk. */
  readonly waitFor?: SuspendRequest;
  /** Comes back as `task.state`, also after a failed attempt. */
  readonly state?: State;
  /** Output that goes out now, with the suspension or not at all. Needs `concurrency` 1. */
  readonly emit?: readonly Emission[];
  /** One piece of work, such as an iteration, is over. Attempts count from 1 again. */
  readonly resetsAttempts?: boolean;
  /** The work that failed will be repeated, so its child continues from its checkpoints and no new one starts. */
  readonly keepsChild?: boolean;
}

/** What ended a suspension. After a failed attempt there is no answer, so the handler asks again. */
export type SuspendResult =
  | { readonly kind: "time" }
  | {
      readonly kind: "signal";
      /** Stored format 1 does not have it. */
      readonly name?: string;
      readonly decision: string;
      readonly data: Json;
      readonly by: string | null;
    }
  | { readonly kind: "signals"; readonly signals: readonly TakenSignal[] }
  | { readonly kind: "child"; readonly executionId: string; readonly results: readonly Payload[] }
  /** The child failed, was cancelled, or could not be started. */
  | { readonly kind: "childFailed"; readonly executionId: string | null; readonly failure: StoredFailure }
  | { readonly kind: "part"; readonly part: State; readonly rest: readonly number[] }
  | { readonly kind: "partsRefused"; readonly refusal: Json }
  /** Unless there is a refusal, the successor is written with the execution's end. */
  | { readonly kind: "successor"; readonly refusal?: string }
  /** `expiresAt` came first. A child has then been cancelled. */
  | { readonly kind: "expired" };

/** One call of a handler. */
export interface Task {
  readonly executionId: string;
  /** The execution's input. */
  readonly input: Payload;
  /** Unique to the delivery, and the same in every attempt, resume and retry. Safe in a header. */
  readonly key: string;
  /** For an undo: the `key` of the work that it undoes. */
  readonly undoes?: string;
  readonly attempt: number;
  /** When the message reached the node, which may be long before its turn. */
  readonly arrivedAt: number;
  /** When the execution was made, if it is a retry or a redo. Limits on time begin anew then. */
  readonly retriedAt?: number;
  readonly state: State | undefined;
  readonly answer: SuspendResult | undefined;
  now(): number;
  /** Made on first use, since most attempts never look at it. */
  abortSignal(): AbortSignal;
  /** `key` is that of the work, if it is not this task's. */
  progress(data: unknown, key?: string): void;
  log(level: LogLevel, message: unknown, fields: unknown): void;
  /** Whether the node's `retry` gives another attempt if this one fails with this error. */
  willRetry(error: unknown): boolean;
  /** Records an `IterationEnded` event with this call's outcome. */
  endIteration(iteration: number): void;
  /** Calls `work`, unless a transaction that has committed recorded its result under these names. */
  once(transaction: Transaction, names: readonly string[], work: () => unknown): Promise<unknown>;
  /** For a node with an `undo`: what the side effect returned. It is recorded with this call's outcome. */
  keepResult(result: Payload): void;
}

/** A side effect for one message, which can be undone. */
export interface Work {
  readonly key: string;
  readonly message: RawMessage;
}

export type Outcome = readonly Emission[] | Suspend;

/**
 * Takes each message by itself. A trigger gets one message, which holds the execution's input; a terminal's
 * output is the results. To fail, throw: an error whose `retryable` is false is not tried again, and one whose
 * `escalates` is true fails the execution whatever the policy.
 */
export interface NodeHandler {
  readonly kind: "handler";
  /** Whether a call may touch the outside world. If not, it must be synchronous, and it runs ahead of commits. */
  readonly effects: boolean;
  /** How many messages it holds at once, suspended ones included. */
  readonly concurrency: number;
  /** Set if it waits for a signal, so that a sender can be answered while the execution is parked. */
  readonly signal?: {
    readonly names: readonly string[];
    readonly decisions: readonly string[] | null;
    readonly failsOnTimeout: boolean;
    /** How long an early signal is kept; null for as long as the execution lives. */
    readonly keepMs: number | null;
    /** Whether `keepMs` spares a signal with an idempotency key, and counts only from the node's first wait. */
    readonly keepsExpected: boolean;
  };
  /** The name of the signals that it takes without waiting. */
  readonly takesSignals?: string;
  /** Whether it may suspend for a child execution. */
  readonly startsChildren?: boolean;
  readonly continuesAsNew?: boolean;
  /** Each call that begins work needs a permit of this shared limit. `keyOf` takes that work's message, and may throw. */
  readonly limit?: { readonly rule: LimitRule; keyOf(message: RawMessage, task: Task): string };
  /** The work that this call would begin, if any. By default that is the task's, for this message. */
  workOf?(message: RawMessage, task: Task): Work | undefined;
  handle(message: RawMessage, task: Task): Outcome | Promise<Outcome>;
  /** Gets any failure of `handle`, a time-out included, before the node's policy does. May throw. */
  recover?(error: unknown, message: RawMessage, task: Task): Outcome;
}

/** What a collector works with. All that it does in one call is recorded together. */
export interface Collection {
  /** What it holds, in the order added. It outlives the process, unless the collector `waitsForEnd`. */
  readonly held: ReadonlyMap<string, State>;
  hold(key: string, value: State): void;
  release(key: string): void;
  emit(message: RawMessage): void;
  /** Applies the node's `onError`. Throws if that fails the node, so release what it concerns afterwards. */
  fail(message: RawMessage, error: Error): void;
  /** Whether the link at this place in `node.inputs` has ended and given all its messages. */
  hasEnded(input: number): boolean;
  /**
   * Whether a failure, rejection or time-out took this message off the way to an input that has ended. It is known
   * only to a collector that `needsSetAside`.
   */
  wasSetAside(input: number, messageId: string): boolean;
  /** Why the parent on an input failed, if it did. */
  failureOf(input: number): StoredFailure | undefined;
  now(): number;
}

/** Combines messages. Synchronous and free of side effects; `open` is called once in each run. */
export interface Collector {
  readonly kind: "collector";
  /** It is given nothing until every parent has ended, and then everything, so it needs no durable state. */
  readonly waitsForEnd: boolean;
  readonly needsSetAside?: boolean;
  open(collection: Collection): {
    /** `input` is the link's place in `node.inputs`; `position` is unique to the delivery. */
    take(message: RawMessage, input: number, position: number): void;
    /** Called after each input ends. If a parent's failure fails this node too, it is not called for that one. */
    inputEnded(): void;
    /** The time at which it wants `onAlarm` called. Asked after each burst of calls. */
    alarm?(): number | undefined;
    onAlarm?(): void;
  };
}

export type Behaviour = NodeHandler | Collector;

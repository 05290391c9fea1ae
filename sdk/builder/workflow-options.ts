import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Duration } from "../format/duration.js";
import type { Json } from "../format/json.js";
import type { Jsonified } from "../format/jsonified.js";
import type { Ending, TagValues } from "../model/execution.js";
import type { EndContext } from "./context.js";
import type { ChildProgress, ChildSignal, ChildSignalName, Resolved, Waits } from "./node-records.js";

/** Each signal's name, with the schema of its data or null for none. */
export type SignalSchemas = Readonly<Record<string, StandardSchemaV1 | null>>;

/** What a caller sends. */
export type Sent<Schema, Default> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<Schema>
  : Default;

/** What the workflow's functions receive. */
export type Received<Schema, Default> = Schema extends StandardSchemaV1
  ? Jsonified<StandardSchemaV1.InferOutput<Schema>>
  : Default;

export type ScopeOf<Input, Signals, Progress> = {
  input: Received<Input, unknown>;
  signals: { [Name in keyof Signals]: Received<Signals[Name], Json> };
  sent: Sent<Input, unknown>;
  progress: Sent<Progress, unknown>;
};

export type SignalTypes<Signals, Nodes> = Resolved<{
  [Name in keyof Signals | ChildSignalName<Nodes>]: Name extends keyof Signals
    ? {
        data: Sent<Signals[Name], unknown>;
        decision: Waits<Nodes, Name>["decision"];
        held: Waits<Nodes, Name>["held"];
      }
    : ChildSignal<Nodes, Name>;
}>;

/** What the workflow and its children report, as far as they have a schema for that. */
export type ProgressType<Progress, Nodes> = [Received<Progress, never> | ChildProgress<Nodes>] extends [never]
  ? unknown
  : Received<Progress, never> | ChildProgress<Nodes>;

export interface WorkflowOptions<
  Id extends string = string,
  Namespace extends string = string,
  Input extends StandardSchemaV1 | undefined = StandardSchemaV1 | undefined,
  Signals extends SignalSchemas = SignalSchemas,
  Progress extends StandardSchemaV1 | undefined = StandardSchemaV1 | undefined,
  Revision extends number = number,
> {
  readonly id: Id;
  /** The default is `default`. */
  readonly namespace?: Namespace;
  readonly description?: string;
  /** Raise it when you change the data that the functions pass to each other. The default is 1. */
  readonly revision?: Revision;
  /** From a node's former id to its present one, so that executions under way can move to this graph. */
  readonly renamed?: Readonly<Record<string, string>>;
  /** Any Standard Schema. Invalid input is refused, and no execution starts. */
  readonly input?: Input;
  readonly signals?: Signals;
  /** A synchronous schema for what its steps pass to `ctx.progress`. */
  readonly progress?: Progress;
  /** Resume an execution that a crash aborted, which may repeat a side effect. */
  readonly autoResume?: boolean;
  /** Time limit for an execution, from its start. There is none by default. */
  readonly deadline?: Duration;
  /** At most `limit` executions at once, for each value of `key` if there is one. The rest queue. */
  readonly concurrency?: {
    readonly limit: number;
    readonly key?: (input: Received<Input, unknown>) => string | number;
  };
  /** One execution holds a key at a time, and `byKey` finds the latest that had it. */
  readonly key?: (input: Received<Input, unknown>) => string | number;
  /** What `executions` can be searched by. Children and forks inherit them. */
  readonly tags?: (input: Received<Input, unknown>) => TagValues;
  /** Starts with one `key` make one execution, with the last input, after a quiet `period` or at `maxWait`. */
  readonly debounce?: {
    readonly key?: (input: Received<Input, unknown>) => string | number;
    readonly period: Duration;
    readonly maxWait?: Duration;
  };
  /** With `manual`, a failure or time-out stays as it is until somebody retries it or calls `undo()`. */
  readonly undo?: "auto" | "manual";
  /** Runs at least once when an execution has ended, after its undo. It is retried if it throws. */
  readonly onEnd?: (ending: Ending, context: EndContext<Received<Input, unknown>>) => unknown;
  readonly schedules?: readonly {
    readonly cron: string;
    readonly timeZone?: string;
    readonly input?: NoInfer<Sent<Input, Json>>;
  }[];
}

import type { Duration } from "../format/duration.js";
import type { WorkflowTypes } from "../format/workflow.js";
import type { ChildInput, NextIteration, StepResult } from "./compile-errors.js";
import type { ChildRecords, NodeRecord, StepRecord } from "./node-records.js";
import type { Output } from "./payloads.js";
import type { FallibleStream } from "./ports.js";
import type { EffectOptions, LoopOptions } from "./stream-options.js";
import type { Callable, Effect, Scope } from "./stream-types.js";

type Iterated<Result, Child extends WorkflowTypes> = [Child] extends [never]
  ? Output<Result>
  : Child["result"];

interface IdleTimeout<Child> {
  /** For a function: limit on the time without output or `progress`. There is none by default. */
  readonly idleTimeout?: [Child] extends [never]
    ? Duration
    : "idleTimeout has no effect when the body is a workflow. Use timeout.";
}

/** One signature for both kinds of body, because the compiler explains overloads badly. */
export type LoopMethod<Payload, S extends Scope, Nodes, Metadata, MoreOptions = unknown> = <
  Id extends string,
  Result = Payload,
  Child extends WorkflowTypes = never,
>(
  id: Id,
  body:
    | Effect<Payload, S, Metadata, NextIteration<Output<Result>, Payload, StepResult<Result>>>
    | ([Child] extends [never]
        ? never
        : ChildInput<
            Payload,
            Child["input"],
            NextIteration<Child["result"], Child["input"], Callable<Child>>
          >),
  options: Omit<LoopOptions<Iterated<Result, Child>, S["input"], Metadata>, "idleTimeout"> &
    IdleTimeout<Child> &
    EffectOptions<Payload, Output<NoInfer<Result>>, S["input"], Metadata> &
    MoreOptions,
) => FallibleStream<
  Iterated<Result, Child>,
  S,
  | Nodes
  | NodeRecord<Id, Iterated<Result, Child>>
  | ([Child] extends [never]
      ? StepRecord<Id, Payload, S["input"], Metadata, Result, S["progress"]>
      : ChildRecords<Child>),
  Metadata,
  Id,
  Payload
>;

import type { Duration } from "../format/duration.js";
import type { Time } from "../format/time.js";
import type { WorkflowTypes } from "../format/workflow.js";
import type { ConfigWith, DownstreamType, NodeOutput } from "./any-node.js";
import type {
  AssignResult,
  ChildInput,
  ChosenPorts,
  Discriminant,
  PureResult,
  SignalName,
  StepResult,
  SwitchCases,
} from "./compile-errors.js";
import type { MessageContext, TakenSignal } from "./context.js";
import type { LoopMethod } from "./loop-method.js";
import type { WithoutSignal } from "./metadata.js";
import type { ChildRecords, NodeRecord, StepRecord, WaitRecord, WaitRecords } from "./node-records.js";
import type { Assigned, Batch, ChildOutput, Failing, Matching, Output, Passing } from "./payloads.js";
import type { FallibleStream, NodeStream, Ports, RaceStreams, WaitStream } from "./ports.js";
import type {
  AggregateOptions,
  EffectOptions,
  StepOptions,
  SubWorkflowOptions,
  WaitOptions,
} from "./stream-options.js";
import type { Callable, Effect, Pure, Scope, StreamTypes } from "./stream-types.js";

type StepOptionsFor<Payload, S extends Scope, Metadata, Result> = StepOptions &
  EffectOptions<Payload, Output<NoInfer<Result>>, S["input"], Metadata>;

/**
 * The messages that leave one port of one node. Each method adds a node, named by its first argument, and returns
 * that node's output. Calling several methods on one stream sends every message to each of them.
 */
export interface Stream<
  // biome-ignore-start lint/suspicious/noTsIgnore: whether there is an error depends on the compiler's version
  /** @ts-ignore The variance is stated, since the compiler cannot see it through conditional types. */
  out Payload = unknown,
  /** @ts-ignore */
  out S extends Scope = Scope,
  /** @ts-ignore */
  out Nodes = unknown,
  /** @ts-ignore */
  out Metadata = unknown,
  // biome-ignore-end lint/suspicious/noTsIgnore: see above
> extends StreamTypes<Payload, S, Nodes, Metadata> {
  /** Runs `run` for each message and records what it returns. Side effects belong here. */
  step<Id extends string, Result>(
    id: Id,
    run: Effect<Payload, S, Metadata, StepResult<Result>>,
    options?: StepOptionsFor<Payload, S, Metadata, Result>,
  ): FallibleStream<
    Output<Result>,
    S,
    | Nodes
    | NodeRecord<Id, Output<Result>>
    | StepRecord<Id, Payload, S["input"], Metadata, Result, S["progress"]>,
    Metadata,
    Id,
    Payload
  >;

  /** A step that passes its input on as it is. */
  tap<Id extends string, Result = unknown>(
    id: Id,
    run: Effect<Payload, S, Metadata, Result>,
    options?: StepOptionsFor<Payload, S, Metadata, Result>,
  ): FallibleStream<
    Payload,
    S,
    Nodes | NodeRecord<Id, Payload> | StepRecord<Id, Payload, S["input"], Metadata, unknown, S["progress"]>,
    Metadata,
    Id,
    Payload
  >;

  /** A step that passes its input on with the fields of its result added. */
  assign<Id extends string, Result>(
    id: Id,
    run: Effect<Payload, S, Metadata, AssignResult<Payload, Result>>,
    options?: StepOptionsFor<Payload, S, Metadata, Result>,
  ): FallibleStream<
    Assigned<Payload, Output<Result>>,
    S,
    | Nodes
    | NodeRecord<Id, Assigned<Payload, Output<Result>>>
    | StepRecord<Id, Payload, S["input"], Metadata, Result, S["progress"]>,
    Metadata,
    Id,
    Payload
  >;

  /** Reshapes each payload. `reshape` must be synchronous and free of side effects. */
  map<Id extends string, Result>(
    id: Id,
    reshape: Pure<Payload, S, Metadata, PureResult<Result>>,
  ): Stream<Output<Result>, S, Nodes | NodeRecord<Id, Output<Result>>, Metadata>;

  /** Drops the messages that fail `test`. A type guard narrows the rest. */
  filter<Id extends string, Test extends Pure<Payload, S, Metadata, boolean>>(
    id: Id,
    test: Test,
  ): Stream<Passing<Payload, Test>, S, Nodes | NodeRecord<Id, Passing<Payload, Test>>, Metadata>;

  /** Like `filter`, but keeps both sides. */
  partition<Id extends string, Test extends Pure<Payload, S, Metadata, boolean>>(
    id: Id,
    test: Test,
  ): Ports<
    { matched: Passing<Payload, Test>; rest: Failing<Payload, Test> },
    S,
    Nodes | NodeRecord<Id, Payload>,
    Metadata
  >;

  /**
   * Sends each message to the first port whose test returns true. If none does, and there is no `otherwise`, the
   * message fails.
   */
  branch<
    Id extends string,
    Tests extends Record<string, Pure<Payload, S, Metadata, boolean>>,
    Otherwise extends string = never,
  >(
    id: Id,
    tests: Tests,
    options?: { readonly otherwise?: Otherwise },
  ): Ports<
    {
      [Port in keyof Tests | Otherwise]: Port extends Otherwise
        ? Failing<Payload, Tests[Exclude<keyof Tests, Port>]>
        : Passing<Payload, Tests[Port]>;
    },
    S,
    Nodes | NodeRecord<Id, Payload>,
    Metadata
  >;

  /** Routes by the value of one field, narrowing each port. Without `otherwise`, `cases` must be exhaustive. */
  switch<
    Id extends string,
    Field extends keyof Payload & string,
    const Cases extends readonly Discriminant[],
    Otherwise extends string = never,
  >(
    id: Id,
    field: Field,
    cases: SwitchCases<Cases, Payload[Field], NoInfer<Otherwise>>,
    options?: { readonly otherwise?: Otherwise },
  ): Ports<
    { [Case in Cases[number] as `${Case}`]: Matching<Payload, Field, Case> } & {
      [Port in Otherwise]: Matching<Payload, Field, Exclude<Payload[Field], Cases[number]>>;
    },
    S,
    Nodes | NodeRecord<Id, Payload>,
    Metadata
  >;

  /** Sends a copy of each message to every port that `choose` returns, or by default to all ports. */
  recipients<Id extends string, Port extends string, const Chosen = never>(
    id: Id,
    ports: readonly Port[],
    choose?: Pure<Payload, S, Metadata, ChosenPorts<Chosen, NoInfer<Port>>>,
  ): Ports<Record<Port, Payload>, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Emits one message for each item, in order. */
  split<Id extends string, Items extends readonly unknown[]>(
    id: Id,
    items: Pure<Payload, S, Metadata, PureResult<Items>>,
  ): Stream<Output<Items[number]>, S, Nodes | NodeRecord<Id, Output<Items[number]>>, Metadata>;

  /** Undoes the nearest `split`: one list, in item order, for each message that was split. */
  gather<Id extends string>(id: Id): Stream<Payload[], S, Nodes | NodeRecord<Id, Payload[]>>;

  /** Collects messages into batches as they arrive. */
  aggregate<Id extends string>(
    id: Id,
    options: AggregateOptions,
  ): Stream<Batch<Payload>, S, Nodes | NodeRecord<Id, Batch<Payload>>>;

  /** Delays messages one at a time, which limits their rate. */
  delay<Id extends string>(
    id: Id,
    duration: Duration,
  ): Stream<Payload, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Delays each message independently, counting from its arrival. With a function, each leaves when it is due. */
  sleep<Id extends string>(
    id: Id,
    duration: Duration | Pure<Payload, S, Metadata, Duration>,
  ): Stream<Payload, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Delays each message until a time. If that has passed, it goes on at once. */
  sleepUntil<Id extends string>(
    id: Id,
    time: Pure<Payload, S, Metadata, Time>,
  ): Stream<Payload, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Runs `body` on the message, then on its own result, until `until` returns true. Emits the last result. */
  loop: LoopMethod<Payload, S, Nodes, Metadata, Pick<StepOptions, "concurrency" | "ordered">>;

  /** Like `loop`, but emits every iteration's result as it comes. */
  loopStream: LoopMethod<Payload, S, Nodes, Metadata>;

  /** Starts `child` with each payload as its input, and waits for its results. */
  subWorkflow<Id extends string, Child extends WorkflowTypes, Single extends boolean = false>(
    id: Id,
    child: ChildInput<Payload, Child["input"], Callable<Child>>,
    options?: SubWorkflowOptions<Single>,
  ): FallibleStream<
    ChildOutput<Child["result"], Single>,
    S,
    Nodes | NodeRecord<Id, ChildOutput<Child["result"], Single>> | ChildRecords<Child>,
    Metadata,
    Id,
    Payload
  >;

  /** Holds each message until the signal comes, and adds the signal to its metadata. */
  waitForSignal<
    Id extends string,
    Name extends keyof S["signals"] | (string & {}),
    Decision extends string = "approve" | "reject",
  >(
    id: Id,
    name: SignalName<Name, keyof S["signals"]>,
    options?: WaitOptions<Decision, Payload, MessageContext<S["input"], Metadata>>,
  ): WaitStream<
    Payload,
    S,
    Nodes | NodeRecord<Id, Payload> | WaitRecord<Name, Decision, Payload>,
    WithoutSignal<Metadata>,
    Name,
    Decision
  >;

  /** Holds each message until the first of these signals comes, and sends it to the stream of that name. */
  waitForAny<
    Id extends string,
    Name extends keyof S["signals"] & string,
    Decision extends string = "approve",
  >(
    id: Id,
    names: readonly Name[],
    options?: WaitOptions<Decision, Payload, MessageContext<S["input"], Metadata>>,
  ): RaceStreams<
    Payload,
    S,
    Nodes | NodeRecord<Id, Payload> | WaitRecords<Name, Decision, Payload>,
    WithoutSignal<Metadata>,
    Name,
    Decision
  >;

  /**
   * Gives `next` the signals with this name that have come, oldest first, and does not wait for any. They may have been
   * sent to this execution or to an ancestor. `next` must be synchronous and free of side effects.
   */
  takeSignals<Id extends string, Name extends keyof S["signals"] & string, Result>(
    id: Id,
    name: Name,
    next: (
      payload: Payload,
      signals: TakenSignal<S["signals"][Name]>[],
      context: MessageContext<S["input"], Metadata>,
    ) => PureResult<Result>,
  ): Stream<Output<Result>, S, Nodes | NodeRecord<Id, Output<Result>>, Metadata>;

  /**
   * Once all other nodes have ended, ends the execution and starts a new one with this input, on the current revision.
   * Returns an empty stream, which `merge` accepts.
   */
  continueAsNew<Id extends string>(
    id: Id,
    input: Pure<Payload, S, Metadata, Exclude<S["sent"], undefined>>,
  ): Stream<never, S, Nodes | NodeRecord<Id, never>, never>;

  /** Adds a node of any type, with its options as in the JSON format. A function may replace an expression. */
  node<Id extends string, Type extends DownstreamType>(
    id: Id,
    type: Type,
    config?: ConfigWith<Type, Pure<Payload, S, Metadata, unknown>>,
  ): NodeStream<NodeOutput<Type, Payload>, S, Nodes | NodeRecord<Id, NodeOutput<Type, Payload>>, Id, Payload>;

  /** Drops these messages on purpose. Returns an empty stream, which `merge` accepts. */
  discard(): Stream<never, S, Nodes, never>;
}

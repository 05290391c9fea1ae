import type { Duration } from "../format/duration.js";
import type { Workflow, WorkflowTypes } from "../format/workflow.js";
import type { ConfigWith, DownstreamType, NodeOutput } from "./any-node.js";
import type {
  AssignResult,
  ChildInput,
  ChosenPorts,
  Discriminant,
  NextIteration,
  PureResult,
  SignalName,
  StepResult,
  SwitchCases,
} from "./compile-errors.js";
import type { MessageContext, StepContext } from "./context.js";
import type { FailureMetadata, SignalMetadata, WithoutSignal } from "./metadata.js";
import type { ChildSteps, NodeRecord, StepRecord, WaitRecord } from "./node-records.js";
import type { Assigned, Batch, ChildRun, Failing, Matching, Output, Passing } from "./payloads.js";
import type {
  AggregateOptions,
  LoopOptions,
  StepOptions,
  SubWorkflowOptions,
  WaitOptions,
} from "./stream-options.js";

/** What every node of a workflow knows of it: its input and each signal's data, as their schemas give them. */
export interface Scope {
  readonly input: unknown;
  readonly signals: object;
}

/** A stream's types without its methods. These properties exist only for the type checker. */
export interface StreamTypes<
  Payload = unknown,
  S extends Scope = Scope,
  Nodes = unknown,
  Metadata = unknown,
> {
  readonly "~payload": Payload;
  readonly "~scope": S;
  readonly "~nodes": Nodes;
  readonly "~metadata": Metadata;
}

type Pure<Payload, S extends Scope, Metadata, Result> = (
  payload: Payload,
  context: MessageContext<S["input"], Metadata>,
) => Result;

type Effect<Payload, S extends Scope, Metadata, Result> = (
  payload: Payload,
  context: StepContext<S["input"], Metadata>,
) => Result;

type StepOf<Id extends string, Payload, S extends Scope, Metadata, Result> = StepRecord<
  Id,
  Payload,
  StepContext<S["input"], Metadata>,
  Awaited<Result>
>;

/**
 * The messages that leave one port of one node. Each method adds a node, named by its first argument, and gives
 * that node's output. Calling several methods on one stream sends every message to each of them.
 */
export interface Stream<Payload = unknown, S extends Scope = Scope, Nodes = unknown, Metadata = unknown>
  extends StreamTypes<Payload, S, Nodes, Metadata> {
  /** Runs `run` for each message and records what it returns. Side effects belong here. */
  step<Id extends string, Result>(
    id: Id,
    run: Effect<Payload, S, Metadata, StepResult<Result>>,
    options?: StepOptions,
  ): FallibleStream<
    Output<Result>,
    S,
    Nodes | NodeRecord<Id, Output<Result>> | StepOf<Id, Payload, S, Metadata, Result>,
    Metadata,
    Id,
    Payload
  >;

  /** A step that passes its input on as it is. */
  tap<Id extends string>(
    id: Id,
    run: Effect<Payload, S, Metadata, unknown>,
    options?: StepOptions,
  ): FallibleStream<
    Payload,
    S,
    Nodes | NodeRecord<Id, Payload> | StepOf<Id, Payload, S, Metadata, unknown>,
    Metadata,
    Id,
    Payload
  >;

  /** A step that passes its input on with the fields of its result added. */
  assign<Id extends string, Result>(
    id: Id,
    run: Effect<Payload, S, Metadata, AssignResult<Payload, Result>>,
    options?: StepOptions,
  ): FallibleStream<
    Assigned<Payload, Output<Result>>,
    S,
    Nodes | NodeRecord<Id, Assigned<Payload, Output<Result>>> | StepOf<Id, Payload, S, Metadata, Result>,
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

  /** Sends each message to the first port whose test holds. With none, and no `otherwise`, the message fails. */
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

  /** Sends a copy of each message to every port that `choose` names, or without it to all. */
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

  /** Holds messages one at a time, which paces them. */
  delay<Id extends string>(
    id: Id,
    duration: Duration,
  ): Stream<Payload, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Holds each message from its own arrival. */
  sleep<Id extends string>(
    id: Id,
    duration: Duration,
  ): Stream<Payload, S, Nodes | NodeRecord<Id, Payload>, Metadata>;

  /** Runs `body` on the message, then on its own result, until `until` holds. Emits the last result. */
  loop: LoopMethod<Payload, S, Nodes, Metadata, Pick<StepOptions, "concurrency">>;

  /** Like `loop`, but emits every iteration's result as it comes. */
  loopStream: LoopMethod<Payload, S, Nodes, Metadata>;

  /** Starts `child` with each payload as its input, and waits for its results. */
  subWorkflow<Id extends string, Child extends WorkflowTypes, Single extends boolean = false>(
    id: Id,
    child: ChildInput<Payload, Child["input"], Callable<Child>>,
    options?: SubWorkflowOptions<Single>,
  ): FallibleStream<
    ChildOutput<Child, Single>,
    S,
    Nodes | NodeRecord<Id, ChildOutput<Child, Single>> | ChildSteps<Child>,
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
    options?: WaitOptions<Decision>,
  ): WaitStream<
    Payload,
    S,
    Nodes | NodeRecord<Id, Payload> | WaitRecord<Name, Decision, Payload>,
    WithoutSignal<Metadata>,
    Name,
    Decision
  >;

  /** Adds a node of any type, with its options as the format has them. A function may stand for an expression. */
  node<Id extends string, Type extends DownstreamType>(
    id: Id,
    type: Type,
    config?: ConfigWith<Type, Pure<Payload, S, Metadata, unknown>>,
  ): NodeStream<NodeOutput<Type, Payload>, S, Nodes | NodeRecord<Id, NodeOutput<Type, Payload>>, Id, Payload>;

  /** Drops these messages on purpose. Gives an empty stream, which `merge` accepts. */
  discard(): Stream<never, S, Nodes, never>;
}

export type Ports<Payloads, S extends Scope, Nodes, Metadata> = {
  readonly [Port in keyof Payloads]: Stream<Payloads[Port], S, Nodes, Metadata>;
};

export interface FallibleStream<Payload, S extends Scope, Nodes, Metadata, Id extends string, Input>
  extends Stream<Payload, S, Nodes, Metadata> {
  /** The inputs that ran out of attempts. Unless something is wired to this, one of them fails the execution. */
  readonly errors: Stream<Input, S, Nodes | NodeRecord<Id, Input>, Metadata & FailureMetadata>;
}

type Signal<S extends Scope, Name, Decision> = SignalMetadata<
  Name,
  Decision,
  S["signals"][Name & keyof S["signals"]]
>;

type Rejection<Decision> = Decision extends string
  ? Lowercase<Decision> extends "reject"
    ? Decision
    : never
  : never;

export interface WaitStream<Payload, S extends Scope, Nodes, Metadata, Name, Decision>
  extends Stream<Payload, S, Nodes, Metadata & Signal<S, Name, Exclude<Decision, Rejection<Decision>>>> {
  /** Messages answered with `reject`. Unless something is wired to this, a rejection fails the execution. */
  readonly rejected: Stream<Payload, S, Nodes, Metadata & Signal<S, Name, Rejection<Decision>>>;
  /** Messages that outlasted `timeout`. Unless something is wired to this, a time-out fails the execution. */
  readonly timedOut: Stream<Payload, S, Nodes, Metadata>;
}

export interface NodeStream<Payload, S extends Scope, Nodes, Id extends string, Input>
  extends FallibleStream<Payload, S, Nodes, unknown, Id, Input> {
  /** One of the node's other ports, which `workflow` checks. */
  port(name: string): Stream<Payload | Input, S, Nodes>;
}

/** A workflow, or the one being built, as a child. */
export type Callable<Types extends WorkflowTypes> = Pick<Workflow<Types>, "id" | "~types">;

type ChildOutput<Child extends WorkflowTypes, Single> = Single extends true
  ? Child["result"]
  : ChildRun<Child["result"]>;

type Iterated<Result, Child extends WorkflowTypes> = [Child] extends [never]
  ? Output<Result>
  : Child["result"];

type LoopMethod<Payload, S extends Scope, Nodes, Metadata, MoreOptions = unknown> = <
  Id extends string,
  Result = never,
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
  options: LoopOptions<Iterated<Result, Child>, S["input"], Metadata> & MoreOptions,
) => FallibleStream<
  Iterated<Result, Child>,
  S,
  | Nodes
  | NodeRecord<Id, Iterated<Result, Child>>
  | ([Child] extends [never] ? StepOf<Id, Payload, S, Metadata, Result> : ChildSteps<Child>),
  Metadata,
  Id,
  Payload
>;

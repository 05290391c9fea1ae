import type { Json } from "../format/json.js";
import type { WorkflowTypes } from "../format/workflow.js";
import type { ExecutionEvent } from "./events.js";
import type {
  ExecutionSummary,
  Message,
  NodeRun,
  SignalReceipt,
  WaitOutcome,
  WaitSummary,
} from "./execution.js";

export type NodeId<Types extends WorkflowTypes> = keyof Types["nodes"] & string;
/** The builder adds nodes of its own, such as `$start` and `$result`. */
export type GeneratedNodeId = `$${string}`;
export type SignalName<Types extends WorkflowTypes> = keyof Types["signals"] & string;

export interface Wait<Types extends WorkflowTypes = WorkflowTypes, Descendants extends boolean = false>
  extends WaitSummary {
  readonly nodeId: true extends Descendants ? string : NodeId<Types>;
  readonly name: SignalName<Types>;
  readonly names: readonly SignalName<Types>[];
}

/** An execution at one moment. */
export interface ExecutionState<
  Types extends WorkflowTypes = WorkflowTypes,
  Descendants extends boolean = false,
> extends ExecutionSummary {
  readonly nodes: readonly NodeRun<NodeId<Types> | GeneratedNodeId>[];
  readonly waits: readonly Wait<Types, Descendants>[];
}

type Emitted<Id extends string, Payload> = Omit<
  Extract<ExecutionEvent<Id>, { type: "MessageEmitted" }>,
  "message"
> & {
  readonly message: Message<Payload>;
};

/** What a workflow's steps report with `ctx.progress`. */
export type ProgressData<Types extends WorkflowTypes> = Types extends { readonly progress: infer Data }
  ? unknown extends Data
    ? Json
    : Data
  : Json;

export type ProgressEvent<Types extends WorkflowTypes = WorkflowTypes, Id extends string = string> = Omit<
  Extract<ExecutionEvent<Id>, { type: "ProgressReported" }>,
  "data"
> & { readonly data: ProgressData<Types> };

/** An event of this workflow or of a descendant, whose nodes are not known. */
export type TreeEvent<Types extends WorkflowTypes = WorkflowTypes> =
  Exclude<ExecutionEvent, { type: "ProgressReported" }> | ProgressEvent<Types>;

export type EventOf<Types extends WorkflowTypes, Descendants extends boolean> = true extends Descendants
  ? TreeEvent<Types>
  : WorkflowEvent<Types>;

/** An event of this workflow. Testing a `MessageEmitted`'s `nodeId` narrows its payload. */
export type WorkflowEvent<Types extends WorkflowTypes = WorkflowTypes> =
  | Exclude<ExecutionEvent<NodeId<Types> | GeneratedNodeId>, { type: "MessageEmitted" | "ProgressReported" }>
  | ProgressEvent<Types, NodeId<Types> | GeneratedNodeId>
  | Emitted<GeneratedNodeId, unknown>
  | { [Id in NodeId<Types>]: Emitted<Id, Types["nodes"][Id]> }[NodeId<Types>];

/** What a signal says. `data` is required where the signal's schema requires it. */
export type Answer<Signal extends WorkflowTypes["signals"][string]> = {
  /** `approve` unless given. */
  readonly decision?: Signal["decision"];
  /** A repeat with the same key gives the first receipt. */
  readonly idempotencyKey?: string;
} & (undefined extends Signal["data"]
  ? { readonly data?: Signal["data"] }
  : { readonly data: Signal["data"] });

export type SignalOptions<Types extends WorkflowTypes, Name extends SignalName<Types>> = Answer<
  Types["signals"][Name]
> & {
  /** Answers this open wait or nothing, so that a stale click cannot approve the next message. */
  readonly waitId?: string;
  /** Needed only while several nodes have a wait open for this name. */
  readonly nodeId?: NodeId<Types>;
};

/** An open wait, with the message that it holds and the way to answer it. Testing `name` narrows both. */
export type Approval<Types extends WorkflowTypes = WorkflowTypes> = {
  [Name in SignalName<Types>]: Wait<Types> & {
    readonly name: Name;
    readonly workflowId: string;
    readonly namespace: string;
    /** The version of the workflow that its execution runs. */
    readonly version: string;
    /** Whether its execution was aborted. An answer is then stored, and acted on only after a resume. */
    readonly awaitsResume: boolean;
    readonly message: Message<Types["signals"][Name] extends { held: infer Held } ? Held : unknown>;
    /** How the wait has closed, or null while it is open. Like a subscription, it outlasts an outage. */
    readOutcome(options?: { readonly abortSignal?: AbortSignal }): Promise<WaitOutcome | null>;
    /** Answers this wait or, if it has closed meanwhile, is refused with `NOT_WAITING`. With several `names` it is `BAD_INPUT`. */
    answer(...options: OptionsParameter<Answer<Types["signals"][Name]>>): Promise<SignalReceipt>;
    /** The same with one of its `names`. */
    answerWith<Other extends SignalName<Types>>(
      name: Other,
      ...options: OptionsParameter<Answer<Types["signals"][Other]>>
    ): Promise<SignalReceipt>;
  };
}[SignalName<Types>];

/** A last parameter that may be left out when nothing in it is required. */
export type OptionsParameter<Options> =
  Record<never, never> extends Options ? [options?: Options] : [options: Options];

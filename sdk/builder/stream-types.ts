import type { Workflow, WorkflowTypes } from "../format/workflow.js";
import type { MessageContext, StepContext } from "./context.js";

/** The types that every node of a workflow can use: the input and each signal's data, as parsed by their schemas. */
export interface Scope {
  readonly input: unknown;
  readonly signals: object;
  /** The input as a caller sends it. */
  readonly sent?: unknown;
  /** What `ctx.progress` takes. */
  readonly progress?: unknown;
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

export type Pure<Payload, S extends Scope, Metadata, Result> = (
  payload: Payload,
  context: MessageContext<S["input"], Metadata>,
) => Result;

export type Effect<Payload, S extends Scope, Metadata, Result> = (
  payload: Payload,
  context: StepContext<S["input"], Metadata, S["progress"]>,
) => Result;

/** A workflow that can be started as a child. It may be the one being built. */
export type Callable<Types extends WorkflowTypes> = Pick<Workflow<Types>, "id" | "~types">;

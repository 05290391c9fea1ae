import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DEFAULT_PORT } from "../format/plan.js";
import type { DEFAULT_NAMESPACE, Workflow } from "../format/workflow.js";
import { callSite } from "./call-site.js";
import { outletsOf } from "./combine.js";
import { compile } from "./compile.js";
import { createStream, sourceOf } from "./create-stream.js";
import type { Deliverable, SchemaProblems } from "./deliverable.js";
import { DraftGraph } from "./draft-graph.js";
import type { NodeOutputs, StepRecords } from "./node-records.js";
import type { Stream } from "./stream.js";
import type { Callable, StreamTypes } from "./stream-types.js";
import type {
  ProgressType,
  Received,
  ScopeOf,
  Sent,
  SignalSchemas,
  SignalTypes,
  WorkflowOptions,
} from "./workflow-options.js";

/** Refers to the workflow being built, so that it can start itself. Its result type cannot be inferred, so state it. */
export type Self<Input> = <Result = unknown>() => Callable<{
  input: Input;
  result: Result;
  nodes: Record<never, never>;
  signals: Record<never, never>;
}>;

/**
 * Builds a workflow and validates it. `build` receives the input stream, and returns the stream of results. It runs
 * once, during this call, to define the graph. The functions that it passes to nodes run for each message.
 */
export function workflow<
  Id extends string,
  Namespace extends string = typeof DEFAULT_NAMESPACE,
  Input extends StandardSchemaV1 | undefined = undefined,
  Signals extends SignalSchemas = Record<never, never>,
  Result = never,
  Nodes = never,
  Problems = SchemaProblems<Input, Signals>,
  Progress extends StandardSchemaV1 | undefined = undefined,
  Revision extends number = 1,
>(
  options: WorkflowOptions<Id, Namespace, Input, Signals, Progress, Revision> & Deliverable<Problems>,
  build: (
    start: Stream<Received<Input, unknown>, ScopeOf<Input, Signals, Progress>, never>,
    self: Self<Sent<Input, unknown>>,
  ) => Pick<StreamTypes<Result, never, Nodes>, "~payload" | "~nodes">,
): Workflow<{
  id: Id;
  namespace: Namespace;
  revision: Revision;
  input: Sent<Input, unknown>;
  result: Result;
  nodes: NodeOutputs<Nodes>;
  signals: SignalTypes<Signals, Nodes>;
  progress: ProgressType<Progress, Nodes>;
  steps: StepRecords<Nodes>;
}>;
export function workflow(options: WorkflowOptions, build: (start: never, self: never) => unknown): Workflow {
  const site = callSite(workflow);
  const graph = new DraftGraph(options.id);
  const trigger = graph.add("$start", { type: "API_TRIGGER", config: {} }, [], site);
  const start = createStream({ graph, outlets: [{ node: trigger, port: DEFAULT_PORT }] });
  const results = build(
    start as never,
    (() => ({ id: options.id, definition: { revision: options.revision } })) as never,
  );
  if (!sourceOf(results)) {
    throw graph.refuse(
      site,
      "The build function must be synchronous, and return the stream that gives the results.",
    );
  }
  graph.finish(outletsOf(graph, results, site), site);
  return compile(graph, options, site);
}

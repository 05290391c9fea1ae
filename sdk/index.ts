export type { HttpResponse, ProcessOutcome } from "./builder/any-node.js";
export { join, merge } from "./builder/combine.js";
export type {
  EndContext,
  LoopContext,
  MessageContext,
  StepContext,
  StepLog,
  TakenSignal,
  UndoContext,
} from "./builder/context.js";
export type { FailureMetadata, SignalMetadata } from "./builder/metadata.js";
export type {
  ChildProgressRecord,
  ChildRecords,
  ChildSignalRecord,
  NodeRecord,
  StepRecord,
  WaitRecord,
} from "./builder/node-records.js";
export type { Batch, ChildRun } from "./builder/payloads.js";
export type { FallibleStream, NodeStream, Ports, RaceStreams, WaitStream } from "./builder/ports.js";
export type { StepReplacements, UndoReplacements } from "./builder/replace-steps.js";
export type { Stream } from "./builder/stream.js";
export type {
  AggregateOptions,
  EffectOptions,
  JoinOptions,
  LimitOptions,
  LoopOptions,
  RetryOptions,
  StepOptions,
  SubWorkflowOptions,
  Undone,
  UndoOptions,
  WaitOptions,
} from "./builder/stream-options.js";
export type { Scope } from "./builder/stream-types.js";
export { workflow } from "./builder/workflow.js";
export type { WorkflowOptions } from "./builder/workflow-options.js";
export type {
  ActionDefinition,
  EdgeDefinition,
  FunctionReference,
  NodeDefinition,
  Problem,
  Schedule,
  WorkflowDefinition,
} from "./format/definition.js";
export type { Duration } from "./format/duration.js";
export type { Json, JsonObject } from "./format/json.js";
export type { Jsonified } from "./format/jsonified.js";
export type { NodeConfig, NodeTypeName } from "./format/node-types/index.js";
export { NonRetryableError } from "./format/non-retryable-error.js";
export { describeProblem, InvalidWorkflowError } from "./format/problem.js";
export { RetryAfterError } from "./format/retry-after-error.js";
export type { Time } from "./format/time.js";
export { validateWorkflow } from "./format/validate.js";
export type { Workflow, WorkflowTypes } from "./format/workflow.js";
export type { Ending } from "./model/execution.js";
export type { Query, Transaction } from "./model/transaction.js";

export type { Problem } from "../format/definition.js";
export type { Json, JsonObject } from "../format/json.js";
export type { WorkflowTypes } from "../format/workflow.js";
export type { AccessToken, AccessTokenRequest } from "../model/access-token.js";
export type { FailedAttempt, LogLevel, LogLine } from "../model/attempts.js";
export type {
  CancelOptions,
  DeployedWorkflow,
  RedoOptions,
  RemovedWorkflow,
  RemoveOptions,
  RestartOptions,
} from "../model/backend.js";
export type { BulkCommand, BulkOperation, BulkOptions, BulkRefusal } from "../model/bulk.js";
export type {
  DeployCheckPage,
  DeployOutcome,
  OutcomeGroup,
  ProposedWorkflow,
  UncheckedMove,
} from "../model/deploy-check.js";
export { type ErrorCode, MillraceError } from "../model/errors.js";
export type { ExecutionEvent } from "../model/events.js";
export type {
  DateTime,
  ExecutionSummary,
  KeySignalReceipt,
  Message,
  NodeRun,
  SignalReceipt,
  Tags,
  TagValues,
  Undo,
  UndoSummary,
  WaitOutcome,
  WaitSummary,
} from "../model/execution.js";
export { ExecutionError, type ExecutionErrorCode } from "../model/execution-error.js";
export type { Failure, FailureCause } from "../model/failure.js";
export type { ExecutionFilter } from "../model/filters.js";
export type { Abortable, ExecutionHandle, StartOptions, WatchOptions } from "../model/handle.js";
export type { KeepOptions, KeyHandle } from "../model/key-handle.js";
export * from "../model/lifecycle.js";
export type { Limits } from "../model/limits.js";
export type { Page, PageRequest } from "../model/paging.js";
export { paginate } from "../model/paging.js";
export type { Activity, FailureGroup, NextTick, SharedLimit } from "../model/statistics.js";
export type {
  Answer,
  Approval,
  ExecutionState,
  NodeId,
  ProgressData,
  ProgressEvent,
  SignalName,
  SignalOptions,
  TreeEvent,
  Wait,
  WorkflowEvent,
} from "../model/typed.js";
export type { ApprovalFilter, ApprovalSource } from "./approvals.js";
export { type Client, createClient } from "./client.js";
export { ServerError } from "./network/transport.js";
export type { ClientOptions } from "./options.js";
export type { WorkflowClient } from "./workflow-client.js";

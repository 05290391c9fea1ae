export type { Problem } from "../format/definition.js";
export type { Json, JsonObject } from "../format/json.js";
export type { WorkflowTypes } from "../format/workflow.js";
export type { AccessToken, AccessTokenRequest } from "./access-token.js";
export type { ApprovalFilter, ApprovalSource } from "./approvals.js";
export type { DeployedWorkflow } from "./backend.js";
export { type Client, createClient } from "./client.js";
export { type ErrorCode, MillraceError } from "./errors.js";
export type { ExecutionEvent } from "./events.js";
export { ExecutionError, type ExecutionErrorCode } from "./execution-error.js";
export type { Abortable, ExecutionHandle, StartOptions, WatchOptions } from "./handle.js";
export * from "./model.js";
export { ServerError } from "./network/transport.js";
export type { ClientOptions } from "./options.js";
export { paginate } from "./paging.js";
export type {
  Answer,
  Approval,
  ExecutionState,
  NodeId,
  SignalName,
  SignalOptions,
  Wait,
  WorkflowEvent,
} from "./typed.js";
export type { WorkflowClient } from "./workflow-client.js";

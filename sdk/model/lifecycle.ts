export const EXECUTION_STATUSES = [
  "QUEUED",
  "RUNNING",
  "WAITING",
  "SUCCESS",
  "FAILURE",
  "TIMED_OUT",
  "CANCELLED",
  "ABORTED",
] as const;
export type ExecutionStatus = (typeof EXECUTION_STATUSES)[number];

export const NODE_STATUSES = [
  "PENDING",
  "RUNNING",
  "WAITING",
  "SUCCESS",
  "FAILURE",
  "TIMED_OUT",
  "CANCELLED",
  "ABORTED",
  "SKIPPED",
  "UPSTREAM_FAILED",
] as const;
export type NodeStatus = (typeof NODE_STATUSES)[number];

export const UNDO_STATUSES = ["PENDING", "RUNNING", "HELD", "FAILED", "DONE", "SKIPPED"] as const;
export type UndoStatus = (typeof UNDO_STATUSES)[number];

/** The fields of an execution that say where it is in its lifecycle. */
export interface LifecycleFields {
  readonly status: ExecutionStatus;
  readonly continuedAsId: string | null;
}

export const LIVE_STATUSES = ["QUEUED", "RUNNING", "WAITING"] as const satisfies readonly ExecutionStatus[];
export const FAILED_STATUSES = ["FAILURE", "TIMED_OUT"] as const satisfies readonly ExecutionStatus[];

/** An execution that has ended never runs again under its own id. */
export function hasEnded(status: ExecutionStatus): boolean {
  return !(LIVE_STATUSES as readonly string[]).includes(status);
}

/** Whether an execution or a node ended with an error of its own. Such a node can be retried. */
export function isFailure(status: ExecutionStatus | NodeStatus): boolean {
  return (FAILED_STATUSES as readonly string[]).includes(status);
}

/** Whether a crash aborted it, and nobody has resumed or cancelled it yet. */
export function awaitsResume({ status, continuedAsId }: LifecycleFields): boolean {
  return status === "ABORTED" && continuedAsId === null;
}

/** Whether it is live or awaits a resume. Only then can it be cancelled. */
export function isUnfinished(execution: LifecycleFields): boolean {
  return !hasEnded(execution.status) || awaitsResume(execution);
}

/** Whether it can be sent a signal. Once it has been continued, signals go to its successor. */
export function takesSignals(execution: LifecycleFields): boolean {
  return execution.continuedAsId === null && isUnfinished(execution);
}

/** Whether it ended without success, so that a resume or retry may yet take its place. */
export function mayBeContinued({ status, continuedAsId }: LifecycleFields): boolean {
  return hasEnded(status) && status !== "SUCCESS" && continuedAsId === null;
}

/** Whether its undo is under way and can make progress. Those who await its end wait for that too. */
export function isUndoing({ undo }: { readonly undo: { readonly status: UndoStatus } | null }): boolean {
  return undo?.status === "RUNNING";
}

/** A `temporary` server runs executions only for a while, as `millrace run` does. An `api` server runs none. */
export type ServerRole = "worker" | "temporary" | "api";

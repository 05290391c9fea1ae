import { matchEveryCopy } from "./every-copy.js";
import type { ExecutionSummary } from "./execution.js";
import type { Failure } from "./failure.js";
import type { ExecutionStatus } from "./lifecycle.js";

/** How an execution ended, if not in success, or what was wrong with the number of its results. */
export type ExecutionErrorCode =
  Exclude<ExecutionStatus, "QUEUED" | "RUNNING" | "WAITING" | "SUCCESS"> | "NO_RESULT" | "MANY_RESULTS";

const ENDINGS: Record<ExecutionErrorCode, string> = {
  FAILURE: "failed",
  TIMED_OUT: "timed out",
  CANCELLED: "was cancelled",
  ABORTED: "was aborted and has not been resumed",
  NO_RESULT: "succeeded without a result",
  MANY_RESULTS: "has more than one result, which results() gives",
};

/** An execution ended without giving what `result()` or `results()` promised. */
export class ExecutionError extends Error {
  static {
    matchEveryCopy(ExecutionError, "ExecutionError");
  }

  override readonly name = "ExecutionError";
  readonly code: ExecutionErrorCode;
  /** The last of the executions that continued one another. */
  readonly execution: ExecutionSummary;
  readonly failure: Failure | null;

  constructor(code: ExecutionErrorCode, execution: ExecutionSummary) {
    const { id, workflowId, error } = execution;
    const place = error?.nodeId ? ` at node "${error.nodeId}"` : "";
    super(`Execution ${id} of "${workflowId}" ${ENDINGS[code]}${place}${error ? `: ${error.message}` : "."}`);
    this.code = code;
    this.execution = execution;
    this.failure = error;
  }
}

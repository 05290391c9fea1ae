import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionStatus, NodeStatus } from "../../../sdk/model/lifecycle.js";
import { paint, type Style } from "./output.js";

const COLOURS: Record<ExecutionStatus | NodeStatus, Style> = {
  PENDING: "dim",
  QUEUED: "dim",
  SKIPPED: "dim",
  UPSTREAM_FAILED: "dim",
  CANCELLED: "dim",
  RUNNING: "cyan",
  WAITING: "yellow",
  SUCCESS: "green",
  FAILURE: "red",
  TIMED_OUT: "red",
  ABORTED: "magenta",
};

export function paintStatus(status: ExecutionStatus | NodeStatus, stream: NodeJS.WriteStream): string {
  return paint(COLOURS[status], status, stream);
}

export function paintExecutionStatus(
  { status, held, paused }: ExecutionSummary,
  stream: NodeJS.WriteStream,
): string {
  return (
    paintStatus(status, stream) +
    (held ? paint("red", " (held)", stream) : "") +
    (paused ? paint("yellow", " (paused)", stream) : "")
  );
}

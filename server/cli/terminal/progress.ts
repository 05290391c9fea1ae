import type { NodeRun } from "../../../sdk/model/execution.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import type { NodeStatus } from "../../../sdk/model/lifecycle.js";
import type { ExecutionState } from "../../../sdk/model/typed.js";
import { note, oneLine, paint } from "./output.js";
import { eraseStatusLine, showStatusLine } from "./status-line.js";
import { paintStatus } from "./statuses.js";
import { pad } from "./table.js";
import { describeUndo } from "./wording.js";

const { stderr } = process;
const UNDER_WAY: readonly NodeStatus[] = ["PENDING", "RUNNING", "WAITING"];

interface ProgressOptions {
  readonly abortSignal?: AbortSignal;
  /** Whether a state's waits include those of the descendants. */
  readonly descendants?: boolean;
  /** Called when the version has changed, before the state's nodes are reported. */
  onMove?(state: ExecutionState): Promise<void>;
  onState?(state: ExecutionState): void | Promise<void>;
}

/**
 * Reports each node as it ends, and on a terminal what is running, until the execution and those that continue it
 * have ended and the undo can make no more progress. Returns the last state.
 */
export async function showProgress(
  execution: ExecutionHandle,
  options: ProgressOptions = {},
): Promise<ExecutionState | undefined> {
  const { abortSignal, descendants } = options;
  let reported = new Set<string>();
  let last: ExecutionState | undefined;
  try {
    for await (const state of execution.watch({ follow: true, abortSignal, descendants })) {
      eraseStatusLine();
      if (last && state.id !== last.id) {
        note(`${last.status}, and continued as ${state.id}`);
        reported.clear();
      }
      if (last && state.version !== last.version) await options.onMove?.(state);
      const ended = state.nodes.filter(({ status }) => !UNDER_WAY.includes(status));
      for (const node of ended) if (!reported.has(node.nodeId)) note(describeNode(node));
      // A node that an upgrade runs again is reported again.
      reported = new Set(ended.map(({ nodeId }) => nodeId));
      if (state.undo && state.undo.status !== last?.undo?.status) note(`Undo: ${describeUndo(state.undo)}`);
      await options.onState?.(state);
      if (state.status === "RUNNING") showStatusLine(activityOf(state));
      last = state;
    }
  } finally {
    eraseStatusLine();
  }
  return last;
}

function describeNode({ nodeId, status, received, emitted, replayed }: NodeRun): string {
  const counts = `${received} in, ${emitted} out${replayed ? ", replayed" : ""}`;
  return `${pad(paintStatus(status, stderr), 15)} ${oneLine(nodeId)}  ${paint("dim", counts, stderr)}`;
}

function activityOf({ nodes }: ExecutionState): string {
  const running = nodes.filter(({ status }) => status === "RUNNING");
  const counts = running.map(({ nodeId, emitted }) => `${oneLine(nodeId)} ${emitted}`);
  return `${pad(paintStatus("RUNNING", stderr), 15)} ${counts.join(", ")}`;
}

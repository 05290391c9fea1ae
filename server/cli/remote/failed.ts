import { oneOf, quote } from "../../../sdk/format/problem.js";
import type { FailedAttempt } from "../../../sdk/model/attempts.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import { isFailure } from "../../../sdk/model/lifecycle.js";
import { paginate } from "../../../sdk/model/paging.js";

/** The attempt that failed an execution. Null if none did, as after a deadline. */
export async function readFailedAttempt(
  execution: ExecutionHandle,
  { status, error }: ExecutionSummary,
): Promise<FailedAttempt | null> {
  const nodeId = error?.nodeId;
  if (!nodeId || !isFailure(status)) return null;
  let last: FailedAttempt | null = null;
  for await (const attempt of paginate((page) => execution.attempts(nodeId, page))) {
    // An origin's attempt is the cause only if this execution still has its error.
    const isCause = !attempt.inherited || attempt.error.message === error.message;
    if (attempt.outcome === "FAILED" && isCause) last = attempt;
  }
  return last;
}

/** The one node that dropped or set aside messages, for a `command` that was given no node. */
export async function nodeWithFailedMessages(execution: ExecutionHandle, command: string): Promise<string> {
  const nodes = (await execution.nodes()).filter(({ dropped, setAside }) => dropped + setAside > 0);
  const [only] = nodes;
  if (only && nodes.length === 1) return only.nodeId;
  const problem = only
    ? `Several nodes dropped or set aside messages. Name ${oneOf(nodes.map(({ nodeId }) => quote(nodeId)))}`
    : "No node dropped or set aside a message. Name one";
  throw new Error(`${problem}: millrace ${command} ${execution.id} NODE`);
}

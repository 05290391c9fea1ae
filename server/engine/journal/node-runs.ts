import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import type { NodeRun } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { NodeStatus } from "../../../sdk/model/lifecycle.js";
import type { ExecutionRow } from "../../store/executions.js";
import { countReceived, hasFailed, type NodeHead } from "./head.js";
import { spreadFailure } from "./join-rules.js";

type ExecutionFields = Pick<ExecutionRow, "status" | "error" | "forkedAtPosition">;

/** The status of a node with no end marker follows from its execution's, so ending an execution writes no node's. */
function unfinishedStatus(
  { status, error }: ExecutionFields,
  node: { isReached: boolean; isWaiting: boolean; failsUpstream: boolean },
): NodeStatus {
  switch (status) {
    case "QUEUED":
    case "RUNNING":
    case "WAITING":
      if (!node.isReached) return "PENDING";
      if (node.isWaiting || status === "WAITING") return "WAITING";
      return status === "RUNNING" ? "RUNNING" : "PENDING";
    case "ABORTED":
      return node.isReached ? "ABORTED" : "PENDING";
    default:
      if (node.failsUpstream) return "UPSTREAM_FAILED";
      return status === "TIMED_OUT" && error?.nodeId === null && node.isReached ? "TIMED_OUT" : "CANCELLED";
  }
}

export function nodeRunsOf(plan: Plan, execution: ExecutionFields, heads: readonly NodeHead[]): NodeRun[] {
  const headOf = (node: PlanNode): NodeHead => heads[node.index] as NodeHead;
  const failing = spreadFailure(plan, (node) => hasFailed(headOf(node).head));
  return plan.nodes.map((node) => {
    const { position, head } = headOf(node);
    const received = countReceived(node, heads);
    const known = {
      isReached: received > 0,
      isWaiting: head.waiting === true,
      failsUpstream: failing.has(node),
    };
    const status = head.end?.status ?? unfinishedStatus(execution, known);
    return {
      nodeId: node.id,
      type: node.type,
      status,
      replayed: head.end !== undefined && position <= execution.forkedAtPosition,
      received,
      emitted: head.emitted,
      dropped: head.dropped ?? 0,
      setAside: head.diverted ?? 0,
      error: toFailure(head.end ? head.end.error : status === "TIMED_OUT" ? execution.error : null),
    };
  });
}

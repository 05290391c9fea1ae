import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import type { NodeRun } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { NodeStatus } from "../../../sdk/model/lifecycle.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { Core } from "../core.js";
import { spreadFailure } from "../join-rules.js";
import { countReceived, hasFailed, type NodeHead, parseHeads } from "../journal/head.js";

type Standing = Pick<ExecutionRow, "status" | "error" | "inherited">;

/** The status of a node with no end marker follows from its execution's, so ending an execution writes no node's. */
function unfinishedStatus(
  { status, error }: Standing,
  node: { isReached: boolean; isWaiting: boolean; isDoomed: boolean },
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
      if (node.isDoomed) return "UPSTREAM_FAILED";
      return status === "TIMED_OUT" && error?.nodeId === null && node.isReached ? "TIMED_OUT" : "CANCELLED";
  }
}

export function nodeRunsOf(plan: Plan, execution: Standing, heads: readonly NodeHead[]): NodeRun[] {
  const headOf = (node: PlanNode): NodeHead => heads[node.index] as NodeHead;
  const doomed = spreadFailure(plan, (node) => hasFailed(headOf(node).head));
  return plan.nodes.map((node) => {
    const { position, head } = headOf(node);
    const received = countReceived(node, heads);
    const facts = { isReached: received > 0, isWaiting: head.waiting === true, isDoomed: doomed.has(node) };
    const status = head.end?.status ?? unfinishedStatus(execution, facts);
    return {
      nodeId: node.id,
      type: node.type,
      status,
      replayed: head.end !== undefined && position <= (execution.inherited ?? 0),
      received,
      emitted: head.emitted,
      error: toFailure(head.end ? head.end.error : status === "TIMED_OUT" ? execution.error : null),
    };
  });
}

export async function readNodeRuns(
  core: Core,
  execution: ExecutionRow,
): Promise<{ plan: Plan; runs: NodeRun[]; heads: NodeHead[] }> {
  const { plan } = await core.catalog.program(execution.definitionId);
  const heads = parseHeads(
    plan.nodes,
    await core.reads.heads({ executionId: execution.id, nodeCount: plan.nodes.length }),
  );
  return { plan, heads, runs: nodeRunsOf(plan, execution, heads) };
}

import type { Plan, PlanNode } from "../../sdk/format/plan.js";

/** Whether the failure of these parents fails the node too. */
export function failsWithParents(node: PlanNode, failed: (parent: PlanNode) => boolean): boolean {
  if (node.policy.trigger === "ALL_DONE") return false;
  let any = false;
  let all = true;
  for (const link of node.inputs) {
    if (link.pairing) continue;
    if (failed(link.source)) any = true;
    else all = false;
  }
  return any && (all || node.policy.trigger === "ALL_SUCCESS");
}

/** These nodes and all that their failure will bring down. */
export function spreadFailure(plan: Plan, failed: (node: PlanNode) => boolean): Set<PlanNode> {
  const doomed = new Set<PlanNode>();
  for (const node of plan.order) {
    if (failed(node) || failsWithParents(node, (parent) => doomed.has(parent))) doomed.add(node);
  }
  return doomed;
}

/** Whether join rules stop these failures before they reach any terminal. */
export function areAbsorbed(plan: Plan, failed: (node: PlanNode) => boolean): boolean {
  return ![...spreadFailure(plan, failed)].some((node) => node.role === "terminal");
}

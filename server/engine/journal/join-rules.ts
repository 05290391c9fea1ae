import type { Plan, PlanNode } from "../../../sdk/format/plan.js";

type NodeTest = (node: PlanNode) => boolean;

/** Whether the failure of these parents fails the node too, by its `trigger`. */
export function failsWithParents(node: PlanNode, failed: NodeTest): boolean {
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

/** These nodes and all that will fail with them. */
export function spreadFailure(plan: Plan, failed: NodeTest): Set<PlanNode> {
  const failing = new Set<PlanNode>();
  for (const node of plan.order) {
    if (failed(node) || failsWithParents(node, (parent) => failing.has(parent))) failing.add(node);
  }
  return failing;
}

/** The failed nodes whose failure no join rule stops before it reaches a terminal, and the nodes on its way there. */
export function unabsorbedFailures(plan: Plan, failed: NodeTest): Set<PlanNode> {
  const failing = spreadFailure(plan, failed);
  const unabsorbed = new Set<PlanNode>();
  for (const node of [...failing].reverse()) {
    const passesOn = node.outputs.some(({ target, pairing }) => !pairing && unabsorbed.has(target));
    if (passesOn || node.role === "terminal") unabsorbed.add(node);
  }
  return unabsorbed;
}

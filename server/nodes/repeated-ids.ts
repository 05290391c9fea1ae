import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { ERROR_PORT, type Link, type PlanNode } from "../../sdk/format/plan.js";

/** Whether one of a node's parents could send it the same message id twice. When in doubt, it says yes. */
export function mayRepeatIds(node: PlanNode): boolean {
  const links = new Set(node.inputs);
  // A Set visits what is added while it is being walked.
  for (const link of links) {
    if (carriesOnlyNewIds(link)) continue;
    const { source } = link;
    const inputs = source.type === "GATHER" ? source.inputs.filter(({ pairing }) => pairing) : source.inputs;
    if (makesCopies(source) || (inputs.length > 1 && source.type !== "JOIN")) return true;
    for (const input of inputs) links.add(input);
  }
  return false;
}

function carriesOnlyNewIds(link: Link): boolean {
  const { type, options } = link.source;
  if (link.pairing || (type !== "SPLITTER" && type !== "AGGREGATE")) return false;
  const { errorPort = ERROR_PORT } = options as { errorPort?: string };
  return !link.carries(errorPort) && !link.carries(ERROR_PORT);
}

function makesCopies({ type, options }: PlanNode): boolean {
  if (type === "BRANCH") return (options as NodeOptions<"BRANCH">).allowMultipleMatches;
  return type === "RECIPIENT_LIST" || type === "LOOP_STREAM";
}

/** Whether any of these nodes could get more than one message. When in doubt, it says yes. */
export function mayGetSeveral(nodes: readonly PlanNode[]): boolean {
  return nodes.some(
    (node) =>
      node.type === "SPLITTER" || mayRepeatIds(node) || (node.inputs.length > 1 && node.type !== "JOIN"),
  );
}

import type { PlanNode } from "../../../sdk/format/plan.js";
import type { EndMarker } from "../journal/head.js";
import { unabsorbedFailures } from "../journal/join-rules.js";
import type { RunContext } from "./run-context.js";

type FailingRun = Pick<RunContext, "workflow" | "failureOf">;

function unabsorbed(run: FailingRun): Set<PlanNode> {
  return unabsorbedFailures(run.workflow.plan, (node) => run.failureOf(node) !== undefined);
}

/** Whether join rules stop every failure so far before it reaches a terminal. */
export function areAbsorbed(run: FailingRun): boolean {
  return unabsorbed(run).size === 0;
}

/** The failure that a node ended with or, if it failed with a parent, the one that began it. */
export function failureBehind(run: FailingRun, node: PlanNode): EndMarker | undefined {
  const failure = run.failureOf(node);
  if (failure?.status !== "UPSTREAM_FAILED") return failure;
  const parent = node.inputs.find(({ source, pairing }) => !pairing && run.failureOf(source));
  return parent && failureBehind(run, parent.source);
}

/** The failure that the execution ends with, if no join rule stops it. */
export function firstUnabsorbed(run: FailingRun): EndMarker | undefined {
  // They come children first, so the last has no failed parent.
  const origin = [...unabsorbed(run)].at(-1);
  return origin && failureBehind(run, origin);
}

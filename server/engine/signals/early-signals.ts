import type { PlanNode } from "../../../sdk/format/plan.js";
import type { SignalNode } from "../catalog/compiled-workflow.js";
import { type Head, hasBegun } from "../journal/head.js";

/**
 * Pairs early signals with open waits, oldest with oldest; a signal that had expired when a wait opened is not
 * for it. The owner of an execution and each sender work this out separately, and must agree.
 */
export function pairEarlySignals<
  Signal extends { readonly expiresAt: number | null },
  Wait extends { readonly since: number },
>(early: readonly Signal[], waits: Iterable<Wait>): Map<Wait, Signal> {
  const pairs = new Map<Wait, Signal>();
  let next = 0;
  for (const wait of waits) {
    while (next < early.length && (early[next]?.expiresAt ?? Number.POSITIVE_INFINITY) <= wait.since) next++;
    const signal = early[next++];
    if (!signal) break;
    pairs.set(wait, signal);
  }
  return pairs;
}

/**
 * Whether a signal sent at this time is plainly meant for the node's first wait. It is not if the node has waited, or
 * if another node had finished with signals of that name: it may then be a second click on what was already answered.
 */
export function isForFirstWait(
  { node, signal }: SignalNode,
  signalNodes: readonly SignalNode[],
  headOf: (node: PlanNode) => Head,
  sentAt: number,
): boolean {
  const hasFinishedWithName = (other: SignalNode): boolean => {
    const head = headOf(other.node);
    return other.signal.name === signal.name && hasBegun(head) && head.end !== undefined && head.at < sentAt;
  };
  return !hasBegun(headOf(node)) && !signalNodes.some(hasFinishedWithName);
}

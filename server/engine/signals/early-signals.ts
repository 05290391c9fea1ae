import type { PlanNode } from "../../../sdk/format/plan.js";
import type { SignalNodeState, SignalSnapshot } from "../../store/signals.js";
import { mayTakeSignal, type SignalNode } from "../catalog/compiled-workflow.js";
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
 * The ids of a node's waits that count as answered, though its owner may not have seen that yet. A signal that several
 * nodes may take counts at each of them, since any may get it.
 */
export function pairedWaits(
  signalNode: SignalNode,
  { earlySignals }: SignalSnapshot,
  { waits }: SignalNodeState,
): Set<string> {
  const early = earlySignals.filter((row) => mayTakeSignal(signalNode, row));
  return new Set(Array.from(pairEarlySignals(early, waits).keys(), ({ id }) => id));
}

/**
 * Whether a signal sent at this time is plainly meant for a first wait. It is not if the node is waiting or has waited,
 * or if a node that has ended took a signal of that name: it may then be a second click on what was already answered.
 */
export function isForFirstWait(
  node: PlanNode,
  name: string,
  signalNodes: readonly SignalNode[],
  headOf: (node: PlanNode) => Head,
  sentAt: number,
): boolean {
  const hasFinishedWithName = (other: SignalNode): boolean => {
    const head = headOf(other.node);
    const hasTaken = other.signal.names.includes(name) && hasBegun(head) && !head.missed?.includes(name);
    return hasTaken && head.end !== undefined && head.at < sentAt;
  };
  const own = headOf(node);
  return (own.end !== undefined || !hasBegun(own)) && !signalNodes.some(hasFinishedWithName);
}

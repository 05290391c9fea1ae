import { readSignalSnapshot, sendTimeouts } from "../../store/signals.js";
import type { Services } from "../base/services.js";
import type { SignalNode } from "../catalog/compiled-workflow.js";
import { pairedWaits } from "./early-signals.js";
import type { SignalTurns } from "./signal-turns.js";

export interface ExpireWaitsDeps extends Pick<Services, "db" | "clock"> {
  readonly signalTurns: SignalTurns;
}

/**
 * The time-out is one more sender, so of it and any racing signals exactly one wins each wait. Returns the waits that it
 * has left to an early signal which another node may take instead.
 */
export async function expireWaits(
  { db, clock, signalTurns }: ExpireWaitsDeps,
  executionId: string,
  signalNode: SignalNode,
  waitIds: readonly string[],
): Promise<string[]> {
  const node = signalNode.node.index;
  return signalTurns.take(executionId, async () => {
    const lookup = {
      executionId,
      name: "",
      nodes: [node],
      retiredNodes: [],
      waitId: null,
      idempotencyKey: null,
    };
    const snapshot = await readSignalSnapshot(db, lookup);
    const [state] = snapshot?.nodes ?? [];
    if (!snapshot?.takesSignals || !state) return [];
    const paired = pairedWaits(signalNode, snapshot, state);
    const unpaired = waitIds.filter((id) => !paired.has(id));
    const { inboxCount } = snapshot;
    if (!(await sendTimeouts(db, { executionId, inboxCount, node, waitIds: unpaired, now: clock.now() })))
      return undefined;
    return snapshot.earlySignals.some((row) => row.anyNode) ? waitIds.filter((id) => paired.has(id)) : [];
  });
}

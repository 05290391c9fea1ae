import { readSignalSnapshot, sendTimeouts } from "../../store/signals.js";
import type { Services } from "../base/services.js";
import { pairEarlySignals } from "./early-signals.js";
import type { SignalTurns } from "./signal-turns.js";

export interface ExpireWaitsDeps extends Pick<Services, "db" | "clock"> {
  readonly signalTurns: SignalTurns;
}

/** The time-out is one more sender, so of it and any racing signals exactly one wins each wait. */
export async function expireWaits(
  { db, clock, signalTurns }: ExpireWaitsDeps,
  executionId: string,
  node: number,
  waitIds: readonly string[],
): Promise<void> {
  await signalTurns.take(executionId, async () => {
    const lookup = { executionId, nodes: [node], retiredNodes: [], waitId: null, idempotencyKey: null };
    const snapshot = await readSignalSnapshot(db, lookup);
    const [state] = snapshot?.nodes ?? [];
    if (!snapshot?.takesSignals || !state) return false;
    const paired = new Set([...pairEarlySignals(state.earlySignals, state.waits).keys()].map(({ id }) => id));
    const unpaired = waitIds.filter((id) => !paired.has(id));
    const { inboxCount } = snapshot;
    return (
      (await sendTimeouts(db, { executionId, inboxCount, node, waitIds: unpaired, now: clock.now() })) ||
      undefined
    );
  });
}

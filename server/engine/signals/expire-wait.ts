import { readSignalSnapshot, sendToInbox } from "../../store/signals.js";
import type { Services } from "../base/services.js";
import { pairEarlySignals } from "./early-signals.js";
import type { SignalTurns } from "./signal-turns.js";

export interface ExpireWaitDeps extends Pick<Services, "db" | "clock"> {
  readonly signalTurns: SignalTurns;
}
/** The time-out is one more sender, so of it and any racing signals exactly one wins. */
export async function expireWait(
  deps: ExpireWaitDeps,
  executionId: string,
  node: number,
  waitId: string,
): Promise<void> {
  const { db, clock } = deps;
  await deps.signalTurns.take(executionId, async () => {
    const snapshot = await readSignalSnapshot(db, {
      executionId,
      nodes: [node],
      retiredNodes: [],
      waitId,
      idempotencyKey: null,
    });
    const [state] = snapshot?.nodes ?? [];
    if (!snapshot?.takesSignals || !state?.hasNamedWait) return false;
    if ([...pairEarlySignals(state.earlySignals, state.waits).keys()].some(({ id }) => id === waitId))
      return false;
    const nothing = { content: null, idempotencyKey: null, expiresAt: null, keepMs: null };
    const row = {
      executionId,
      number: snapshot.inboxCount + 1,
      kind: "timeout" as const,
      node,
      subjectId: waitId,
      sentAt: clock.now(),
    };
    return sendToInbox(db, { ...row, ...nothing }, { isEarly: false });
  });
}

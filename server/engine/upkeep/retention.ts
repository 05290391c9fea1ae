import { deleteEnded, findSurplus, SWEEP_START, type Sweep } from "../../store/retention.js";
import type { Core } from "../core.js";

// A long backlog is worked off in several turns, so that stopping the server need not wait for it.
const BATCHES_PER_TURN = 50;

export async function applyRetention({ db, clock, settings, upkeep }: Core): Promise<void> {
  const { maxAgeMs, maxRuns } = settings.retention;
  if (maxAgeMs === undefined && maxRuns === undefined) return;
  const endedBefore = maxAgeMs === undefined ? null : clock.now() - maxAgeMs;
  const surplus = maxRuns === undefined ? null : await findSurplus(db, maxRuns);
  let after: Sweep["after"] | null = SWEEP_START;
  let fruitful = 0;
  while (after && fruitful < BATCHES_PER_TURN) {
    const swept = await deleteEnded(db, { endedBefore, surplus, after });
    if (swept.deleted > 0) fruitful++;
    after = swept.next;
    await new Promise(setImmediate);
  }
  // Deleting an execution may free its children or its origin, which lie behind it.
  if (fruitful > 0) void upkeep.retention.request();
}

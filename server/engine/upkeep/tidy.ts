import { endCancelled, listUnsettled, requestCancel, settle } from "../../store/endings.js";
import { passOnJournals } from "../control/inheritance.js";
import type { Core } from "../core.js";

async function endOwnerless(core: Core): Promise<number> {
  const cancelled = await endCancelled(core.db, core.clock.now());
  for (const id of cancelled) core.changes.announce(id, true);
  core.telemetry.ended("CANCELLED", cancelled.length);
  if (cancelled.length > 0) void core.admission.rounds.request();
  return cancelled.length;
}

/** An execution's children are cancelled before it counts as settled, so a crash in between leaves none running. */
async function settleEnded({ db, clock, worker }: Core): Promise<number> {
  const ended = await listUnsettled(db);
  if (ended.length === 0) return 0;
  const children = await requestCancel(db, [], ended);
  worker.notice([...children, ...(await settle(db, ended, clock.now()))]);
  return ended.length;
}

/**
 * Carries out what follows from an execution's end, whoever ended it. Doing this apart from the group commit means
 * that a commit touches only its own server's executions.
 */
export async function tidy(core: Core): Promise<void> {
  const settled = await settleEnded(core);
  const heirs = await passOnJournals(core);
  const cancelled = await endOwnerless(core);
  if (settled + heirs + cancelled > 0) void core.upkeep.tidy.request();
}

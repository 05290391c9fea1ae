import type { StoredFailure } from "../../../sdk/model/failure.js";
import { endCancelled, endOverdue, listUnsettled, requestCancel, settle } from "../../store/endings.js";
import { passOnJournals } from "../control/inheritance.js";
import type { Core } from "../core.js";
import { readUnusedSignals } from "../views/unused-signals.js";

const STILL_QUEUED: StoredFailure = {
  name: "TimeoutError",
  message: "The execution was still queued when its deadline passed.",
  nodeId: null,
  stack: null,
};

/** Ends the queued executions whose deadline has passed. One that a server holds watches its own. */
export async function timeOutQueued({
  db,
  clock,
  changes,
  telemetry,
  admission,
  upkeep,
}: Core): Promise<void> {
  const overdue = await endOverdue(db, clock.now(), STILL_QUEUED);
  if (overdue.length === 0) return;
  for (const execution of overdue) {
    changes.announce(execution.id, true);
    telemetry.runEnded(execution, "TIMED_OUT", STILL_QUEUED);
  }
  void admission.rounds.request();
  // It finds what is left to clean up, and the next deadline.
  void upkeep.survey.request();
}

async function reportUnusedSignals(core: Core, id: string): Promise<void> {
  const execution = await core.reads.execution(id);
  if (!execution) return;
  for (const { nodeId, name } of await readUnusedSignals(core, execution))
    core.telemetry.signalExpired(execution, nodeId, name);
}

async function endOwnerless(core: Core): Promise<number> {
  const cancelled = await endCancelled(core.db, core.clock.now());
  for (const id of cancelled) core.changes.announce(id, true);
  core.telemetry.ended("CANCELLED", cancelled.length);
  if (cancelled.length > 0) void core.admission.rounds.request();
  return cancelled.length;
}

/** An execution's children are cancelled before it counts as settled, so a crash in between leaves none running. */
async function settleEnded(core: Core): Promise<number> {
  const { db, clock, worker } = core;
  const ended = await listUnsettled(db);
  if (ended.length === 0) return 0;
  const children = await requestCancel(db, [], ended);
  const { ids, parentIds, anyWithSlot } = await settle(db, ended, clock.now());
  worker.notice([...children, ...parentIds]);
  if (anyWithSlot) void core.admission.rounds.request();
  await Promise.all(ids.map((id) => reportUnusedSignals(core, id)));
  return ids.length;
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

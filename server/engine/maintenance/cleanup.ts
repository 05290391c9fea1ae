import { cancelDescendants, endCancelled } from "../../store/cancellation.js";
import { cleanUpEnded, listNeedingCleanup } from "../../store/cleanup.js";
import { type Delayed, listDelayedForCleanup, setAwaited } from "../../store/delayed.js";
import type { Awaited } from "../../store/lifecycle.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { copyToWaitingForks } from "../forks/fork-copy.js";
import { giveKeysToChildren } from "../keys/child-keys.js";
import { readLeftEvents } from "../signals/unused-signals.js";
import { handOver } from "../starts/handover.js";

interface Deps extends Pick<Services, "db" | "clock" | "reads" | "telemetry" | "wakeups"> {
  readonly catalog: Catalog;
}

async function reportUnusedSignals(deps: Deps, id: string): Promise<void> {
  const execution = await deps.reads.execution(id);
  if (!execution) return;
  for (const event of await readLeftEvents(deps, execution))
    if (event.type === "SignalExpired") deps.telemetry.signalExpired(execution, event.nodeId, event.name);
}

/** Children are cancelled before the flag is cleared, so a crash in between leaves none running. */
async function cleanUpBatch(deps: Deps): Promise<number> {
  const { db, clock, wakeups } = deps;
  const ended = await listNeedingCleanup(db);
  if (ended.length === 0) return 0;
  const children = await cancelDescendants(db, ended);
  const { ids, parentIds, anyWithSlot, anyEndingDue } = await cleanUpEnded(db, ended, clock.now());
  wakeups.emit("inboxGrew", [...children, ...parentIds]);
  if (anyWithSlot) wakeups.emit("slotsChanged");
  if (anyEndingDue) wakeups.emit("endingDue");
  await Promise.all(ids.map((id) => reportUnusedSignals(deps, id)));
  return ids.length;
}

async function cancelOwnerless({ db, clock, telemetry, wakeups }: Deps): Promise<number> {
  const cancelled = await endCancelled(db, clock.now());
  for (const execution of cancelled) {
    wakeups.emit("changed", execution.id, true);
    telemetry.runEnded(execution, "CANCELLED", undefined);
  }
  if (cancelled.length > 0) wakeups.emit("slotsChanged");
  return cancelled.length;
}

/** Gives delayed executions what they await of others. After that they await only their time. */
async function advanceDelayed(deps: Deps): Promise<number> {
  const delayed = await listDelayedForCleanup(deps.db);
  if (delayed.length === 0) return 0;
  const awaiting = (what: Awaited): Delayed[] => delayed.filter(({ awaits }) => awaits === what);
  await handOver(deps, awaiting("handover"));
  const blocked = await giveKeysToChildren(
    deps,
    awaiting("key").map(({ id }) => id),
  );
  await setAwaited(
    deps.db,
    "predecessor",
    awaiting("predecessor").map(({ id }) => ({ id, awaits: "time", awaitedId: null })),
  );
  // The poll finds the time of one that has a later `startAt`.
  if (delayed.length > blocked) deps.wakeups.emit("delayedUntil", deps.clock.now());
  return delayed.length - blocked;
}

/**
 * Carries out what follows from an execution's end, whoever ended it. Doing this apart from the group commit means
 * that a commit touches only its own server's executions.
 */
export async function runCleanup(deps: Deps): Promise<void> {
  const advanced = await advanceDelayed(deps);
  const cleaned = await cleanUpBatch(deps);
  const copied = await copyToWaitingForks(deps);
  const cancelled = await cancelOwnerless(deps);
  if (advanced + cleaned + copied + cancelled > 0) deps.wakeups.emit("cleanupDue");
}

import { deleteOldBulks } from "../../store/bulk.js";
import {
  deleteEnded,
  deleteOldCommands,
  findSurplus,
  SWEEP_START,
  type Sweep,
} from "../../store/retention.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

interface Deps extends Pick<Services, "db" | "clock" | "settings"> {
  readonly catalog: Catalog;
}

// A long backlog is worked off in several turns, so that stopping the server need not wait for it.
const BATCHES_PER_TURN = 50;
const BULK_KEPT_MS = 7 * 24 * 60 * 60 * 1000;

/** Returns whether to run again: deleting an execution may free its children or its origin, which it has passed. */
export async function applyRetention({ db, clock, settings, catalog }: Deps): Promise<boolean> {
  const { maxAgeMs, maxRuns } = settings.retention;
  await deleteOldBulks(db, clock.now() - BULK_KEPT_MS);
  if (maxAgeMs === undefined && maxRuns === undefined) return false;
  const endedBefore = maxAgeMs === undefined ? null : clock.now() - maxAgeMs;
  const namespaces = [...catalog.ownNamespaces()];
  const surplus = maxRuns === undefined ? null : await findSurplus(db, maxRuns, namespaces);
  let after: Sweep["after"] | null = SWEEP_START;
  let batches = 0;
  while (after && batches < BATCHES_PER_TURN) {
    const swept = await deleteEnded(db, { namespaces, endedBefore, surplus, after });
    if (swept.deleted > 0) batches++;
    after = swept.next;
    await new Promise(setImmediate);
  }
  return batches + (await deleteOldCommands(db, { namespaces, endedBefore, surplus })) > 0;
}

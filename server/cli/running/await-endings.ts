import { setTimeout as sleep } from "node:timers/promises";
import type { Operations } from "../../engine/operations.js";
import type { Database } from "../../store/database.js";
import { listActiveEndings } from "../../store/endings.js";
import { belongsTo } from "./own-executions.js";

const LOOK_EVERY_MS = 50;

/** Waits while an undo or an `onEnd` of the execution, its successors or their descendants is running or due. */
export async function awaitEndings(db: Database, operations: Operations, rootId: string): Promise<void> {
  for (;;) {
    const active = await listActiveEndings(db);
    const areOwn = await Promise.all(active.map((id) => belongsTo(operations, rootId, id)));
    if (!areOwn.includes(true)) return;
    await sleep(LOOK_EVERY_MS);
  }
}

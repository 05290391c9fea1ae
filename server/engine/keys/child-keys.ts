import { describeFailure } from "../../nodes/failure.js";
import { transaction } from "../../store/database.js";
import { failDelayed, setAwaited } from "../../store/delayed.js";
import { lockExecutions } from "../../store/forks.js";
import { type KeyRow, type KeyState, lockKeys, writeKeys } from "../../store/keys.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { compiledFor } from "../catalog/workflows.js";
import { alreadyRunning, awaitedAfter, keyPassedTo } from "./holders.js";
import { deliverKeptSignals } from "./kept-signals.js";

interface Deps extends Pick<Services, "db" | "clock" | "reads" | "telemetry" | "wakeups"> {
  readonly catalog: Catalog;
}

/**
 * A child is written with its parent's commit, which cannot be refused, so it is given its key afterwards. If another
 * execution holds that, the child fails, unless the other is already on its way out. A start in a user's transaction has
 * its key already, and comes here for the key's kept signals. Returns how many must wait for such a transaction to end.
 */
export async function giveKeysToChildren(deps: Deps, ids: readonly string[]): Promise<number> {
  if (ids.length === 0) return 0;
  const { db, clock, reads, catalog, telemetry, wakeups } = deps;
  const workflows = await compiledFor(catalog, await Promise.all(ids.map(reads.execution)));
  const { refused, blocked } = await transaction(db, async (tx) => {
    const children = (await lockExecutions(tx, ids)).filter(
      (child) => child.awaits === "key" && workflows(child),
    );
    const keys = await lockKeys(
      tx,
      children.map(({ keyId }) => keyId as string),
    );
    const given = new Map<string, KeyRow>();
    const failed = [];
    const unblocked = children.filter(({ keyId }) => keys.has(keyId as string));
    for (const child of unblocked) {
      const found = keys.get(child.keyId as string) as KeyState;
      const key = found.latestId === child.id ? { ...found, latestId: null, holders: [] } : found;
      const holderId =
        given.get(key.id)?.executionId ?? key.holders.find(({ isStopping }) => !isStopping)?.id;
      if (holderId) {
        const error = {
          ...describeFailure(alreadyRunning(child.workflowId, holderId), ""),
          nodeId: null,
          stack: null,
        };
        failed.push({ ...child, error });
        continue;
      }
      given.set(key.id, keyPassedTo(child.id, key));
      await deliverKeptSignals(deps, tx, key, child.id, workflows(child) as CompiledWorkflow);
    }
    const rows = [...given.values()];
    await writeKeys(tx, rows);
    await setAwaited(
      tx,
      "key",
      rows.map((row) => ({ id: row.executionId as string, ...awaitedAfter(row) })),
    );
    await failDelayed(tx, failed, clock.now());
    return { refused: failed, blocked: children.length - unblocked.length };
  });
  for (const child of refused) {
    telemetry.runEnded(child, "FAILURE", child.error);
    wakeups.emit("changed", child.id, true);
  }
  return blocked;
}

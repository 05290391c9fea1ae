import type { StartRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { lockTree, requestCancel } from "../../store/cancellation.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import type { ExecutionRow } from "../../store/executions.js";
import { lockExecutions } from "../../store/forks.js";
import { insertExecutions, type NewExecution } from "../../store/insert-executions.js";
import { type KeyHolder, lockKeys, writeKeys } from "../../store/keys.js";
import { beginUndo } from "../../store/undos.js";
import { commandRows } from "../base/command-rows.js";
import { latestOf, requireExecution, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { alreadyRunning, awaitedAfter, keyPassedTo } from "../keys/holders.js";
import { deliverKeptSignals } from "../keys/kept-signals.js";

export type KeyedStartDeps = Pick<Services, "db" | "clock" | "newId" | "reads" | "telemetry" | "wakeups">;

/**
 * Writes the execution as delayed, with its key, and has the key's holder stop. Returns undefined, and writes nothing,
 * if the holder is no longer `holderId`, the idempotency key has been used, or a user's open transaction has either key.
 */
async function takeKey(
  deps: KeyedStartDeps,
  workflow: CompiledWorkflow,
  execution: NewExecution,
  holderId: string | undefined,
  sender: Sender | undefined,
): Promise<NewExecution | undefined> {
  const { db, clock, wakeups } = deps;
  const keyId = execution.keyId as string;
  const written = await transaction(db, async (tx) => {
    if (holderId) await lockTree(tx, holderId);
    const [holder] = holderId ? await lockExecutions(tx, [holderId]) : [];
    const key = (await lockKeys(tx, [keyId])).get(keyId);
    if (!key || key.holders[0]?.id !== holderId || key.holders[0]?.isHandingOver) return undefined;
    const passed = keyPassedTo(execution.id, key);
    const created = { ...execution, ...awaitedAfter(passed) };
    if ((await insertExecutions(tx, [created])).size === 0) return undefined;
    await writeKeys(tx, [passed]);
    await deliverKeptSignals(deps, tx, key, created.id, workflow);
    if (!holder) return { created, cancelled: [] };
    if (holder.undoStatus === "PENDING") await beginUndo(tx, holder, clock.now());
    await insertCommands(tx, commandRows(deps, sender, "cancel", holder, { replacedBy: created.id }));
    return { created, cancelled: await requestCancel(tx, [holder.id]) };
  });
  if (!written) return undefined;
  const { created, cancelled } = written;
  wakeups.emit("queued", created);
  if (holderId === undefined) wakeups.emit("delayedUntil", created.startAt ?? created.createdAt);
  else {
    wakeups.emit("inboxGrew", cancelled);
    wakeups.emit("cleanupDue");
    wakeups.emit("endingDue");
  }
  return created;
}

/**
 * For a start that could not simply take its key: that has a holder or kept signals, or the start is delayed. Returns
 * undefined if it must be tried again.
 */
export async function startPastHolder(
  deps: KeyedStartDeps,
  workflow: CompiledWorkflow,
  execution: NewExecution,
  { ifRunning = "refuse" }: StartRequest,
  holder: KeyHolder | undefined,
  sender: Sender | undefined,
): Promise<ExecutionRow | undefined> {
  if (holder && ifRunning === "refuse")
    throw alreadyRunning(workflow.workflowId, (await latestOf(deps, holder.id)).id);
  if (holder)
    await sender?.demand?.(
      summaryOf(await requireExecution(deps, holder.id)),
      ifRunning === "use" ? "read" : "cancel",
    );
  return holder && ifRunning === "use"
    ? latestOf(deps, holder.id)
    : takeKey(deps, workflow, execution, holder?.id, sender);
}

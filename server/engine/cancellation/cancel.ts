import type { CancelOptions } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { requestCancel } from "../../store/cancellation.js";
import { type CommandRow, insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import { skipUndo } from "../../store/undos.js";
import { type AwaitRowDeps, awaitRow } from "../base/await-row.js";
import type { BackgroundJob } from "../base/background-job.js";
import { commandRows } from "../base/command-rows.js";
import { latestOf, requireExecution, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";

export interface CancelDeps
  extends Pick<Services, "db" | "clock" | "newId" | "settings" | "wakeups">,
    AwaitRowDeps {
  readonly cleanup: BackgroundJob;
}

// A dead owner is noticed only when its lease expires. The request is on disk, so it is carried out even after this.
const CONFIRM_WITHIN_MS = 20_000;

/** Wakes whoever must carry out these cancel requests, and waits until that is done. */
export async function awaitCancelled(deps: CancelDeps, ids: readonly string[]): Promise<void> {
  deps.wakeups.emit("inboxGrew", ids);
  const deadline = performance.now() + deps.settings.abortGraceMs + CONFIRM_WITHIN_MS;
  await deps.cleanup.request();
  await Promise.all(
    ids.map((id) => awaitRow(deps, id, ({ endedAt }) => endedAt !== null || performance.now() > deadline)),
  );
  await deps.cleanup.request();
}

/** Returns the ids of the executions that have been asked to stop. */
async function requestAndRecord(
  { db, clock, wakeups }: CancelDeps,
  id: string,
  undo: boolean,
  commands: readonly CommandRow[],
): Promise<string[]> {
  if (undo && commands.length === 0) return requestCancel(db, [id]);
  const { asked, skipped } = await transaction(db, async (tx) => {
    const asked = await requestCancel(tx, [id], undo ? null : "SKIPPED");
    const skipped = undo ? [] : await skipUndo(tx, id, clock.now());
    if (asked.includes(id) || skipped.includes(id)) await insertCommands(tx, commands);
    return { asked, skipped };
  });
  for (const each of skipped) wakeups.emit("changed", each, true);
  if (skipped.length > 0) {
    wakeups.emit("cleanupDue");
    wakeups.emit("endingDue");
  }
  return asked;
}

/** Requests a cancel, and does not wait for it. Returns false if the execution has finished. */
export async function sendCancel(
  deps: CancelDeps,
  id: string,
  { undo = true }: CancelOptions,
  sender?: Sender,
): Promise<boolean> {
  const commands = commandRows(
    deps,
    sender,
    "cancel",
    await requireExecution(deps, id),
    undo ? {} : { undo },
  );
  const asked = await requestAndRecord(deps, id, undo, commands);
  deps.wakeups.emit("inboxGrew", asked);
  deps.wakeups.emit("cleanupDue");
  return asked.includes(id);
}

/** Cancelling an execution that was continued cancels its successor. One that has ended keeps its status. */
export async function cancel(
  deps: CancelDeps,
  id: string,
  options: CancelOptions = {},
  sender?: Sender,
): Promise<ExecutionSummary> {
  const { undo = true } = options;
  const execution = await latestOf(deps, id);
  const isRepeat = sender && undo && (await deps.reads.detail(execution.id))?.cancelRequested;
  const details = { ...(execution.id !== id && { continuedAs: execution.id }), ...(!undo && { undo }) };
  const commands = isRepeat ? [] : commandRows(deps, sender, "cancel", { ...execution, id }, details);
  const asked = await requestAndRecord(deps, execution.id, undo, commands);
  if (asked.length > 0) await awaitCancelled(deps, asked);
  const after = await requireExecution(deps, execution.id);
  // A resume got in between, or it continued as new.
  return after.continuedAsId === null ? summaryOf(after) : cancel(deps, id, options, sender);
}

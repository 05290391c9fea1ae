import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { type CommandRow, insertCommands } from "../../store/commands.js";
import { type Database, transaction } from "../../store/database.js";
import { requestCancel } from "../../store/endings.js";
import { commandRows } from "../command-record.js";
import type { Core } from "../core.js";
import type { Sender } from "../operations.js";
import { requireExecution } from "../refusals.js";
import { summaryOf } from "../views/executions.js";
import { awaitRow } from "../views/watching.js";
import { latestOf } from "./succession.js";

// An owner that has died takes a lease to be noticed. The request is on disk, so it is carried out all the same.
const CONFIRM_WITHIN_MS = 20_000;

/** Has executions that were asked to stop do so, and waits until they have. */
export async function seeCancelled(core: Core, ids: readonly string[]): Promise<void> {
  core.worker.notice(ids);
  const deadline = performance.now() + core.settings.abortGraceMs + CONFIRM_WITHIN_MS;
  await core.upkeep.tidy.request();
  await Promise.all(
    ids.map((id) => awaitRow(core, id, ({ endedAt }) => endedAt !== null || performance.now() > deadline)),
  );
  await core.upkeep.tidy.request();
}

function requestAndRecord(db: Database, id: string, commands: readonly CommandRow[]): Promise<string[]> {
  if (commands.length === 0) return requestCancel(db, [id]);
  return transaction(db, async (tx) => {
    const asked = await requestCancel(tx, [id]);
    if (asked.includes(id)) await insertCommands(tx, commands);
    return asked;
  });
}

/** Cancelling an execution that was continued cancels its successor. One that has ended stays as it is. */
export async function cancel(core: Core, id: string, sender?: Sender): Promise<ExecutionSummary> {
  const execution = await latestOf(core, id);
  const isRepeat = sender && (await core.reads.detail(execution.id))?.cancelRequested;
  const details = execution.id === id ? {} : { continuedAs: execution.id };
  const commands = isRepeat ? [] : commandRows(core, sender, "cancel", { ...execution, id }, details);
  const asked = await requestAndRecord(core.db, execution.id, commands);
  if (asked.length > 0) await seeCancelled(core, asked);
  const after = await requireExecution(core, execution.id);
  // A resume got in between.
  return after.continuedAs === null ? summaryOf(after) : cancel(core, id, sender);
}

import { isUnfinished } from "../../../sdk/model/lifecycle.js";
import { requestCancel } from "../../store/cancellation.js";
import { transaction } from "../../store/database.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { familyOf } from "../../store/shared-values.js";
import { beginUndo, findUndoOwner, type UndoRow } from "../../store/undos.js";
import { isUndone, latestOf } from "../base/executions.js";
import type { EndingDeps } from "./ending.js";
import { holdKeyAgain } from "./hold-key.js";

/** The execution that has the undos of a child's work: its last successor, or a restart that kept that work. */
async function ownerOf(deps: EndingDeps, firstId: string): Promise<ExecutionDetail | undefined> {
  if (!(await deps.reads.execution(firstId))) return undefined;
  const child = await deps.reads.detail((await latestOf(deps, firstId)).id);
  if (child?.undoStatus !== "HANDED_OVER" || child.undoId === null) return child;
  return (await findUndoOwner(deps.db, familyOf(child), child.undoId)) ?? child;
}

/**
 * A child undoes its own work. This has it stop and begin that, and says how far it has come: `PENDING` until it can go
 * no further. With `isRetry`, a child whose undo has failed tries again.
 */
export async function undoChild(
  deps: EndingDeps,
  firstId: string,
  isRetry: boolean,
): Promise<UndoRow["status"]> {
  const { db, clock, wakeups } = deps;
  const child = await ownerOf(deps, firstId);
  if (!child) return "NOT_NEEDED";
  if (isUnfinished(child)) {
    if (!child.cancelRequested) wakeups.emit("inboxGrew", await requestCancel(db, [child.id]));
    wakeups.emit("cleanupDue");
    return "PENDING";
  }
  const { undoId, undoStatus } = child;
  if (undoId === null || undoStatus === "SKIPPED") return "NOT_NEEDED";
  if (undoStatus === "DONE") return child.status === "SUCCESS" && isUndone(child) ? "DONE" : "NOT_NEEDED";
  if (undoStatus === "RUNNING" || undoStatus === "HANDED_OVER") return "PENDING";
  if (undoStatus === "HELD" || (undoStatus === "FAILED" && !isRetry)) return undoStatus;
  const hasBegun = await transaction(db, async (tx) => {
    if (!(await beginUndo(tx, child, clock.now()))) return false;
    // Nobody could be told of a refusal, so it is undone even if another execution has taken its key.
    await holdKeyAgain(tx, child);
    return true;
  });
  if (!hasBegun) return undoChild(deps, firstId, isRetry);
  wakeups.emit("changed", child.id, false);
  wakeups.emit("endingDue");
  return "PENDING";
}

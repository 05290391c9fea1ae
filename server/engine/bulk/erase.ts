import { MillraceError } from "../../../sdk/model/errors.js";
import { isLinePending } from "../../store/bulk.js";
import { requestCancel } from "../../store/cancellation.js";
import { transaction } from "../../store/database.js";
import { eraseExecutions, listRelatives, lockForErasure, type Relative } from "../../store/erasure.js";
import type { Services } from "../base/services.js";

type Deps = Pick<Services, "db" | "reads" | "wakeups">;

const unfinished = (message: string): MillraceError => new MillraceError("HAS_UNFINISHED", message);

/** An undo that is running may have one step that is held, and another that waits for its next attempt. */
const isUnderWay = ({ isUnfinished, undoStatus, isEnding, isEndingHeld }: Relative): boolean =>
  isUnfinished || undoStatus === "RUNNING" || (isEnding && !isEndingHeld);

/** One of them whose parent is not among them. */
function childOfOther(relatives: readonly Relative[]): Relative | undefined {
  const ids = new Set(relatives.map(({ id }) => id));
  return relatives.find(({ parentId }) => parentId !== null && !ids.has(parentId));
}

/** Whether they can be erased now. Throws if waiting will not get them there. */
function areAtEnd(relatives: readonly Relative[], mayCancel: boolean): boolean {
  const child = childOfOther(relatives);
  if (child)
    throw new MillraceError(
      "HAS_PARENT",
      `It belongs to execution ${child.parentId}, whose root does not match the filter.`,
    );
  const going = relatives.find(({ isUnfinished, cancelRequested }) => isUnfinished && !cancelRequested);
  if (going && !mayCancel)
    throw unfinished(`Execution ${going.id} has not finished. Let it end, or ask to cancel it.`);
  if (relatives.some(isUnderWay)) return false;
  for (const { id, undoStatus, isEndingHeld } of relatives) {
    if (undoStatus === "PENDING" || undoStatus === "FAILED" || undoStatus === "HELD")
      throw unfinished(
        `The undo of execution ${id} is ${undoStatus}. Get it done, or give it up by cancelling with undo: false.`,
      );
    if (isEndingHeld && !mayCancel)
      throw unfinished(
        `The onEnd of execution ${id} is held until a worker loads its code. To give it up, ask to cancel it.`,
      );
  }
  return true;
}

/** Erases an execution with all its relatives. Returns false if it must be tried again, once they have ended. */
export async function eraseTree(
  { db, reads, wakeups }: Deps,
  id: string,
  mayCancel: boolean,
  operationId: string,
): Promise<boolean> {
  const relatives = await listRelatives(db, id);
  const ids = relatives.map((each) => each.id);
  if (ids.length === 0) return true;
  // The restart of a child is listed as a root, but is erased with the child's root, perhaps at this moment.
  const rootId = childOfOther(relatives)?.rootId;
  if (rootId && ((await isLinePending(db, operationId, rootId)) || !(await reads.execution(id))))
    return false;
  if (!areAtEnd(relatives, mayCancel)) {
    const going = relatives.filter(({ isUnfinished, cancelRequested }) => isUnfinished && !cancelRequested);
    if (going.length === 0) return false;
    wakeups.emit(
      "inboxGrew",
      await requestCancel(
        db,
        going.map((each) => each.id),
      ),
    );
    wakeups.emit("cleanupDue");
    return false;
  }
  const isErased = await transaction(db, async (tx) => {
    await lockForErasure(tx, ids);
    // A fork may have been made before the lock, or another of them erased.
    const locked = await listRelatives(tx, id);
    const known = new Set(ids);
    if (!locked.every((each) => known.has(each.id)) || !areAtEnd(locked, mayCancel)) return false;
    return eraseExecutions(tx, locked);
  });
  if (isErased) for (const each of ids) wakeups.emit("changed", each, true);
  return isErased;
}

import { isUnfinished } from "../../../sdk/model/lifecycle.js";
import { requestCancel } from "../../store/cancellation.js";
import type { Database } from "../../store/database.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { handOverUndos, lockExecutions, type NewFork } from "../../store/forks.js";
import type { Fork } from "../../store/schema.js";
import { familyOf } from "../../store/shared-values.js";
import { beginUndo, findUndoOwner } from "../../store/undos.js";
import { isPlainRestart } from "./fork-plan.js";

// What a fork does to its origin.

export interface AcceptedFork {
  readonly created: NewFork;
  readonly origin: ExecutionDetail;
  readonly undoOwner: ExecutionDetail;
}

/** The execution that has a locked origin's undos, locked too. */
export async function lockUndoOwner(tx: Database, origin: ExecutionDetail): Promise<ExecutionDetail> {
  const { undoId, undoStatus } = origin;
  if (undoId === null || undoStatus !== "HANDED_OVER") return origin;
  for (;;) {
    const found = await findUndoOwner(tx, familyOf(origin), undoId);
    const [owner = origin] = found ? await lockExecutions(tx, [found.id]) : [];
    if (!found || owner.undoStatus === found.undoStatus) return owner;
  }
}

/** Whether the origin of a plain restart has an undo to come, or one under way. */
export function hasUndoAhead(origin: ExecutionDetail): boolean {
  return isUnfinished(origin) || ["PENDING", "DEFERRED", "RUNNING", "HELD"].includes(origin.undoStatus ?? "");
}

/** The work of a success stays, whatever becomes of a redo, or of a restart that stands beside it. */
export function takesUndosOver({
  origin,
  created,
}: {
  origin: ExecutionDetail;
  created: Pick<NewFork, "firstId" | "fork">;
}): boolean {
  const replaces = created.firstId !== null && created.fork?.kind !== "redo";
  return origin.status !== "SUCCESS" || origin.undoStatus === "HANDED_OVER" || replaces;
}

/** Stops the origins that are still going. A plain restart has its origin undone, and any other fork takes the undos over. */
export async function stopOrigins(
  tx: Database,
  accepted: readonly AcceptedFork[],
  now: number,
): Promise<void> {
  const isPlain = ({ created }: AcceptedFork): boolean => isPlainRestart(created.fork as Fork);
  const idsOf = (forks: readonly AcceptedFork[]): string[] => forks.map(({ origin }) => origin.id);
  // A restart cancels an aborted origin. Otherwise that could still be resumed, which would repeat the work.
  const isStopped = ({ origin, created }: AcceptedFork): boolean =>
    origin.endedAt === null || (created.fork?.kind === "restart" && isUnfinished(origin));
  const [plain, keeping] = [accepted.filter(isPlain), accepted.filter((each) => !isPlain(each))];

  if (plain.some(isStopped)) await requestCancel(tx, idsOf(plain.filter(isStopped)));
  for (const { origin } of plain)
    if (origin.undoStatus === "PENDING" || origin.undoStatus === "DEFERRED") await beginUndo(tx, origin, now);

  if (keeping.some(isStopped)) await requestCancel(tx, idsOf(keeping.filter(isStopped)), "DEFERRED");
  const handingOver = keeping.filter(
    (each) => isStopped(each) || (each.origin.undoId !== null && takesUndosOver(each)),
  );
  await handOverUndos(
    tx,
    handingOver.map(({ undoOwner }) => undoOwner.id),
  );
}

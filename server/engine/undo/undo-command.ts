import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { isUnfinished } from "../../../sdk/model/lifecycle.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { lockExecutions } from "../../store/forks.js";
import { beginUndo } from "../../store/undos.js";
import { commandRows } from "../base/command-rows.js";
import { latestOf, requireExecution, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { alreadyRunning } from "../keys/holders.js";
import { holdKeyAgain } from "./hold-key.js";

type Deps = Pick<Services, "db" | "clock" | "newId" | "reads" | "wakeups">;

function nothingToUndo(execution: ExecutionDetail): MillraceError {
  const reason = isUnfinished(execution)
    ? "has not ended. Cancel it instead"
    : execution.undoStatus === "HANDED_OVER"
      ? "has been restarted from a node, and that restart has its undos"
      : execution.status === "SUCCESS"
        ? "has succeeded, and only a failure, time-out or cancel is undone"
        : "has begun no step that has an undo";
  return new MillraceError("NOTHING_TO_UNDO", `Execution ${execution.id} ${reason}.`);
}

/** Begins an undo that is pending or was skipped, or tries a failed or held one again. One that is running or done stays as it is. */
export async function undo(deps: Deps, id: string, sender?: Sender): Promise<ExecutionSummary> {
  const { db, clock, wakeups } = deps;
  const latestId = (await latestOf(deps, id)).id;
  const isContinued = await transaction(db, async (tx) => {
    const [execution] = await lockExecutions(tx, [latestId]);
    if (!execution) throw unknownExecution(latestId);
    if (execution.continuedAsId !== null) return true;
    const status = summaryOf(execution).undo?.status;
    if (!status) throw nothingToUndo(execution);
    if (status === "RUNNING" || status === "DONE") return false;
    const holderId = await holdKeyAgain(tx, execution);
    if (holderId) throw alreadyRunning(execution.workflowId, holderId);
    await beginUndo(tx, execution, clock.now());
    await insertCommands(tx, commandRows(deps, sender, "undo", { ...execution, id }));
    return false;
  });
  if (isContinued) return undo(deps, id, sender);
  wakeups.emit("changed", latestId, false);
  wakeups.emit("endingDue");
  return summaryOf(await requireExecution(deps, latestId));
}

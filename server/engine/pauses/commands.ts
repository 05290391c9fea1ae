import { quote } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { isUnfinished } from "../../../sdk/model/lifecycle.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import { countChange } from "../../store/definitions.js";
import { requestPause, setWorkflowPaused } from "../../store/pauses.js";
import { commandRows } from "../base/command-rows.js";
import { latestOf, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { type PublishDeps, publish } from "../catalog/publish.js";
import { findWorkflow, unknownWorkflow } from "../catalog/workflows.js";
import type { PauseJob } from "./pause-job.js";

interface Deps extends PublishDeps, Pick<Services, "clock" | "newId" | "reads"> {
  readonly pauses: PauseJob;
}

/** An execution that was continued stands for its successor. */
async function setPause(
  deps: Deps,
  id: string,
  isPaused: boolean,
  sender: Sender | undefined,
): Promise<ExecutionSummary> {
  const { db, pauses, wakeups } = deps;
  const execution = await latestOf(deps, id);
  if (!isUnfinished(execution))
    throw new MillraceError("HAS_ENDED", `Execution ${execution.id} has ended ${execution.status}.`);
  const hasChanged = await transaction(db, async (tx) => {
    if (!(await requestPause(tx, execution.id, isPaused))) return false;
    await insertCommands(tx, commandRows(deps, sender, isPaused ? "pause" : "unpause", { ...execution, id }));
    return true;
  });
  wakeups.emit("inboxGrew", [execution.id]);
  await pauses.catchUp();
  const latest = summaryOf(await latestOf(deps, execution.id));
  if (hasChanged) return latest;
  if (latest.id !== execution.id) return setPause(deps, id, isPaused, sender);
  if (isPaused || !latest.paused) return latest;
  const cause = deps.catalog.stored.isPaused(latest)
    ? `its workflow, ${quote(latest.workflowId)}`
    : `its parent, ${latest.parentId}`;
  throw new MillraceError(
    "PAUSED_ELSEWHERE",
    `Execution ${latest.id} is paused with ${cause}. Unpause that.`,
  );
}

export function pause(deps: Deps, id: string, sender?: Sender): Promise<ExecutionSummary> {
  return setPause(deps, id, true, sender);
}

export function unpause(deps: Deps, id: string, sender?: Sender): Promise<ExecutionSummary> {
  return setPause(deps, id, false, sender);
}

async function setWorkflowPause(
  deps: Deps,
  workflowId: string,
  namespace: string,
  isPaused: boolean,
  sender: Sender | undefined,
): Promise<DeployedWorkflow> {
  const { db, catalog, pauses } = deps;
  const name = { namespace, workflowId };
  await catalog.catchUp();
  const workflow = await findWorkflow(deps, workflowId, namespace);
  if (!workflow) throw unknownWorkflow(deps, name);
  if (workflow.paused !== isPaused) {
    const changeCount = await transaction(db, async (tx) => {
      const count = await countChange(tx);
      await setWorkflowPaused(tx, name, isPaused, count);
      const command = isPaused ? "pauseWorkflow" : "unpauseWorkflow";
      await insertCommands(tx, commandRows(deps, sender, command, { namespace }, { workflowId }));
      return count;
    });
    await publish(deps, changeCount);
  }
  await pauses.catchUp();
  return { ...workflow, paused: isPaused };
}

export function pauseWorkflow(
  deps: Deps,
  id: string,
  namespace: string = DEFAULT_NAMESPACE,
  sender?: Sender,
): Promise<DeployedWorkflow> {
  return setWorkflowPause(deps, id, namespace, true, sender);
}

export function unpauseWorkflow(
  deps: Deps,
  id: string,
  namespace: string = DEFAULT_NAMESPACE,
  sender?: Sender,
): Promise<DeployedWorkflow> {
  return setWorkflowPause(deps, id, namespace, false, sender);
}

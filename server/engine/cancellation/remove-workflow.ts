import { quote } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { RemovedWorkflow, RemoveOptions } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { requestCancel } from "../../store/cancellation.js";
import { insertCommands } from "../../store/commands.js";
import { FIRST_ID, transaction } from "../../store/database.js";
import { countChange } from "../../store/definitions.js";
import { listUnfinished } from "../../store/executions.js";
import { readWorkflows, storeWorkflow } from "../../store/workflows.js";
import { commandRows } from "../base/command-rows.js";
import { type PublishDeps, publish } from "../catalog/publish.js";
import { unknownWorkflow } from "../catalog/workflows.js";
import { awaitCancelled, type CancelDeps } from "./cancel.js";

const BATCH = 1000;

type Deps = CancelDeps & PublishDeps;

async function cancelAll(deps: Deps, definitionIds: readonly number[]): Promise<number> {
  let cancelled = 0;
  for (let after = FIRST_ID; ; ) {
    const ids = (await listUnfinished(deps.db, { definitionIds, after, limit: BATCH })).map(({ id }) => id);
    if (ids.length === 0) return cancelled;
    await awaitCancelled(deps, await requestCancel(deps.db, ids));
    cancelled += ids.length;
    after = ids.at(-1) as string;
  }
}

/** Takes a workflow off the list and stops its schedules. Its versions and ended executions stay. */
export async function removeWorkflow(
  deps: Deps,
  workflowId: string,
  { namespace = DEFAULT_NAMESPACE, cancel = false }: RemoveOptions = {},
  sender?: Sender,
): Promise<RemovedWorkflow> {
  const { db, clock, catalog } = deps;
  const name = { namespace, workflowId };
  const versionIds = (): number[] => catalog.stored.versionsOf(name).map(({ id }) => id);
  const listOne = { after: FIRST_ID, limit: 1 };
  await catalog.catchUp();
  if (versionIds().length === 0) throw unknownWorkflow(deps, name);
  const removed = await transaction(db, async (tx) => {
    const changeCount = await countChange(tx);
    const [row] = await readWorkflows(tx, [name]);
    const [unfinished] = await listUnfinished(tx, { ...listOne, definitionIds: versionIds() });
    // A removal that was cut short while it cancelled can be repeated.
    if (!row || (row.definitionId === null && !unfinished)) throw unknownWorkflow(deps, name);
    if (unfinished && !cancel) {
      const message = `Workflow ${quote(workflowId)} has unfinished executions, such as ${unfinished.id}. Let them end, or ask to cancel them.`;
      throw new MillraceError("HAS_UNFINISHED", message);
    }
    await storeWorkflow(tx, { ...row, definitionId: null, changeCount }, row.definitionId, clock.now());
    await insertCommands(
      tx,
      commandRows(deps, sender, "removeWorkflow", { namespace }, { workflowId, cancel }),
    );
    return changeCount;
  });
  // Executions are cancelled only after the servers have read this and so refuse further starts.
  await publish(deps, removed);
  return { id: workflowId, namespace, cancelled: cancel ? await cancelAll(deps, versionIds()) : 0 };
}

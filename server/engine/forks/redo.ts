import type { PlanNode } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import type { RedoOptions } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { isFailure } from "../../../sdk/model/lifecycle.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { Fork } from "../../store/schema.js";
import { latestOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireNodeOf } from "../catalog/workflows.js";
import type { NodeHead } from "../journal/head.js";
import { readNodeHeads } from "../journal/read-rows.js";
import { hasActed, planFork } from "./fork-plan.js";
import { readSetAside } from "./rewind.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

const nothingToRedo = (message: string): MillraceError => new MillraceError("NODE_NOT_FAILED", message);

/** The work of a child that has succeeded is undone through the child, which a redo would take the place of. */
async function checkAncestors(deps: Deps, { status, undoId, parentId }: ExecutionDetail): Promise<void> {
  if (status !== "SUCCESS" || undoId === null) return;
  for (let id = parentId; id !== null && (await deps.reads.execution(id)); ) {
    const ancestor = await latestOf(deps, id);
    if (ancestor.status !== "SUCCESS")
      throw new MillraceError(
        "PARENT_NOT_FINISHED",
        `Its ancestor ${ancestor.id} has not succeeded, and may yet have it undone.`,
      );
    id = ancestor.parentId;
  }
}

function checkRepeats(
  workflow: CompiledWorkflow,
  heads: readonly NodeHead[],
  fork: Fork,
  allowed: readonly PlanNode[],
): void {
  const repeated = [...planFork(workflow, heads, fork).cleared].filter(
    (node) => hasActed(workflow, heads, node) && !allowed.includes(node),
  );
  if (repeated.length === 0) return;
  const names = repeated.map(({ id }) => quote(id)).join(", ");
  const [subject, them] = repeated.length > 1 ? [`Nodes ${names} have`, "them"] : [`Node ${names} has`, "it"];
  throw new MillraceError(
    "WOULD_REPEAT",
    `${subject} side effects, and already ran on these messages' errors or on what was combined without them. To run ${them} again, name ${them} in runAgain.`,
    { problems: repeated.map(({ id }) => ({ nodeId: id, message: "would run again" })) },
  );
}

/** Checks a redo of an execution. One that has ended no longer changes, so this needs no lock. */
export async function redoFork(
  deps: Deps,
  origin: ExecutionDetail,
  workflow: CompiledWorkflow,
  nodeId: string,
  { runAgain = [] }: RedoOptions,
): Promise<Fork> {
  const { reads } = deps;
  const { id: executionId, status } = origin;
  if (!Array.isArray(runAgain)) throw new MillraceError("BAD_INPUT", "runAgain must be a list of node ids.");
  const node = await requireNodeOf(deps, workflow, nodeId);
  const allowed = await Promise.all(runAgain.map((id) => requireNodeOf(deps, workflow, id)));
  const fork = { kind: "redo", node: node.index } as const;
  // That is refused under the lock, as for any fork.
  if (origin.continuedAsId !== null) return fork;
  if (status !== "SUCCESS" && !isFailure(status))
    throw nothingToRedo(
      `Execution ${executionId} is ${status}; a redo needs one that is SUCCESS, FAILURE or TIMED_OUT.`,
    );
  if (workflow.behaviourOf(node).kind === "collector")
    throw nothingToRedo(
      `Node ${quote(node.id)} combines messages, and cannot take some of them again. Restart from it.`,
    );
  const heads = await readNodeHeads(reads, executionId, workflow.plan);
  const last = heads[node.index] as NodeHead;
  if ((await readSetAside({ ...last, reads, executionId, node })).messages.length === 0)
    throw nothingToRedo(`Node ${quote(node.id)} has no failed message that it dropped or sent to errors.`);
  if (last.head.end?.status !== "SUCCESS")
    throw nothingToRedo(
      `Node ${quote(node.id)} did not get through all its messages. Retry the execution first.`,
    );
  await checkAncestors(deps, origin);
  checkRepeats(workflow, heads, fork, allowed);
  return fork;
}

import type { JsonText } from "../../../sdk/format/json.js";
import { MAX_SUB_WORKFLOW_DEPTH } from "../../../sdk/format/limits.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { ancestorIdsOf } from "../admission/recursion.js";
import { queueOfChild } from "../admission/slots.js";
import { rootOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { requireCurrent } from "../catalog/workflows.js";
import type { RunRecord } from "../run/run-host.js";
import type { RequestOf } from "../run/suspension.js";
import { checkedExecution } from "../starts/new-execution.js";

interface Deps extends Pick<Services, "clock" | "settings" | "reads"> {
  readonly catalog: Catalog;
}
/** The row of a new child. Rejects with a `MillraceError` if it cannot be started. */
export async function prepareChild(
  deps: Deps,
  parent: RunRecord,
  { workflowId, revision, input }: RequestOf<"child">,
): Promise<NewExecution> {
  const depth = parent.depth + 1;
  if (depth > MAX_SUB_WORKFLOW_DEPTH) {
    throw new MillraceError(
      "LIMIT_REACHED",
      `Sub-workflows are nested past the limit of ${MAX_SUB_WORKFLOW_DEPTH}.`,
    );
  }
  const workflow = await requireCurrent(deps, { namespace: parent.namespace, workflowId }, revision);
  const isWrapped = workflow.schemas.input === null && !input.startsWith("{");
  const child = await checkedExecution(
    deps,
    workflow,
    isWrapped ? (`{"input":${input}}` as JsonText) : input,
  );
  child.ancestorIds = await ancestorIdsOf(deps, workflow, parent);
  return {
    ...child,
    parentId: parent.id,
    // If a restart has adopted the parent, its root is no longer the one that its run began with.
    rootId: rootOf((parent.parentId !== null && (await deps.reads.detail(parent.id))) || parent),
    depth,
    priority: parent.priority,
    metadata: { depth, parentExecutionId: parent.id },
    slotQueue: queueOfChild(child),
  };
}

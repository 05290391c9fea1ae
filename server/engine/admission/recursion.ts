import type { ExecutionDetail } from "../../store/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}
type Ancestor = Pick<ExecutionDetail, "id" | "firstId" | "parentId">;

/** Whether a workflow can come to be its own descendant. */
async function isRecursive({ catalog }: Deps, workflow: CompiledWorkflow): Promise<boolean> {
  // A Set visits what is added while it is being walked.
  const reached = new Set(workflow.childWorkflowIds);
  for (const workflowId of reached) {
    if (workflowId === workflow.workflowId) return true;
    const current = catalog.current({ namespace: workflow.namespace, workflowId });
    for (const id of current ? (await catalog.compiled(current.id)).childWorkflowIds : []) reached.add(id);
  }
  return false;
}

/** A child's `ancestorIds`. Only where its workflow limits itself and is recursive can ancestors deadlock with it. */
export async function ancestorIdsOf(
  deps: Deps,
  workflow: CompiledWorkflow,
  parent: Ancestor | undefined,
): Promise<string[] | null> {
  if (!workflow.plan.definition.concurrency || !(await isRecursive(deps, workflow))) return null;
  const ids: string[] = [];
  for (
    let next = parent;
    next;
    next = next.parentId === null ? undefined : await deps.reads.detail(next.parentId)
  )
    ids.push(next.firstId ?? next.id);
  return ids;
}

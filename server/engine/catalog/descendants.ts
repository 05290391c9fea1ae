import type { PlanNode } from "../../../sdk/format/plan.js";
import { childCalls } from "../../../sdk/format/references.js";
import type { NodeHandler } from "../../nodes/behaviour.js";
import type { Catalog } from "./catalog.js";
import type { CompiledWorkflow } from "./compiled-workflow.js";

/** The first that passes a test, of a workflow and those of the descendants that it can come to have. */
export async function findInTree(
  catalog: Catalog,
  workflow: CompiledWorkflow,
  test: (workflow: CompiledWorkflow) => unknown,
): Promise<CompiledWorkflow | undefined> {
  // A Set visits what is added while it is being walked.
  const reached = new Set([workflow]);
  for (const each of reached) {
    if (test(each)) return each;
    const { namespace, plan, childWorkflowIds } = each;
    for (const { workflowId, revision } of childWorkflowIds.length > 0 ? childCalls(plan.definition) : []) {
      const child = catalog.current({ namespace, workflowId }, revision);
      if (child) reached.add(await catalog.compiled(child.id));
    }
  }
  return undefined;
}

/** Whether a workflow has a node with an `undo`, or can come to have a descendant that does. */
export async function mayUndo(catalog: Catalog, workflow: CompiledWorkflow): Promise<boolean> {
  return (
    (await findInTree(catalog, workflow, ({ plan }) => plan.nodes.some((node) => node.undo))) !== undefined
  );
}

export function takingNode(workflow: CompiledWorkflow, name: string): PlanNode | undefined {
  return workflow.plan.order.find(
    (node) => (workflow.behaviourOf(node) as NodeHandler).takesSignals === name,
  );
}

/** The workflow that has a `takeSignals` for this name: this one, or that of a descendant. */
export async function findTaker(
  catalog: Catalog,
  workflow: CompiledWorkflow,
  name: string,
): Promise<CompiledWorkflow | undefined> {
  return catalog.stored.anyTakesSignals
    ? findInTree(catalog, workflow, (each) => takingNode(each, name))
    : undefined;
}

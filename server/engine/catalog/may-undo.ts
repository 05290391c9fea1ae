import { configsOfType } from "../../../sdk/format/graph.js";
import type { NodeConfig } from "../../../sdk/format/node-types/index.js";
import type { Catalog } from "./catalog.js";
import type { CompiledWorkflow } from "./compiled-workflow.js";

/** Whether a workflow has a node with an `undo`, or can come to have a descendant that does. */
export async function mayUndo(catalog: Catalog, workflow: CompiledWorkflow): Promise<boolean> {
  // A Set visits what is added while it is being walked.
  const reached = new Set([workflow]);
  for (const { namespace, plan, childWorkflowIds } of reached) {
    if (plan.nodes.some((node) => node.undo)) return true;
    const calls =
      childWorkflowIds.length > 0
        ? plan.definition.nodes.flatMap((node) => configsOfType(node, "SUB_WORKFLOW"))
        : [];
    for (const { workflowId, revision } of calls as NodeConfig<"SUB_WORKFLOW">[]) {
      const child = catalog.current({ namespace, workflowId }, revision);
      if (child) reached.add(await catalog.compiled(child.id));
    }
  }
  return false;
}

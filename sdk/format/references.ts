import { isFunctionReference, type WorkflowDefinition } from "./definition.js";
import { configsOfType } from "./graph.js";
import { ParsedReference } from "./node-types/values.js";
import { planWorkflow } from "./planner.js";

/** The functions that a server needs in order to run a valid definition. */
export function functionNames(definition: WorkflowDefinition): string[] {
  const names = new Set<string>();
  const collect = (parsed: unknown): void => {
    if (parsed instanceof ParsedReference) names.add(parsed.$fn);
    else if (typeof parsed === "object" && parsed !== null) Object.values(parsed).forEach(collect);
  };
  const key = definition.concurrency?.key;
  if (isFunctionReference(key)) names.add(key.$fn);
  for (const { options } of planWorkflow(definition).nodes) collect(options);
  return [...names];
}

/** The workflows that a valid definition starts, itself included if it recurses. */
export function childWorkflowIds({ nodes }: WorkflowDefinition): string[] {
  const ids = nodes
    .flatMap((node) => configsOfType(node, "SUB_WORKFLOW"))
    .map((config) => config.workflowId as string);
  return [...new Set(ids)];
}

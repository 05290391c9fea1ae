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
  for (const option of [
    definition.concurrency?.key,
    definition.debounce?.key,
    definition.key,
    definition.tags,
  ])
    if (isFunctionReference(option)) names.add(option.$fn);
  const { nodes, onEnd } = planWorkflow(definition);
  for (const { options, undo } of nodes) collect([options, undo?.options]);
  collect(onEnd?.options);
  return [...names];
}

export interface ChildCall {
  readonly workflowId: string;
  readonly revision: number | undefined;
}

/** One for each place where a valid definition starts a workflow. */
export function childCalls({ nodes }: WorkflowDefinition): ChildCall[] {
  return nodes
    .flatMap((node) => configsOfType(node, "SUB_WORKFLOW"))
    .map(({ workflowId, revision }) => ({ workflowId, revision }) as ChildCall);
}

/** The workflows that a valid definition starts, itself included if it recurses. */
export function childWorkflowIds(definition: WorkflowDefinition): string[] {
  return [...new Set(childCalls(definition).map(({ workflowId }) => workflowId))];
}

import { isFunctionReference, type NodeDefinition } from "../format/definition.js";
import { layersOf } from "../format/graph.js";
import { nodeTypes, nodeTypesByName } from "../format/node-types/index.js";
import { didYouMean, quote } from "../format/problem.js";
import { type Workflow, type WorkflowFunction, withChildren } from "../format/workflow.js";
import type { StepContext } from "./context.js";
import type { StepRecord } from "./node-records.js";

type AnyStep = StepRecord<string, unknown, unknown, unknown, unknown>;

/** For a workflow whose types are not known. As a method, it lets a replacement name its own payload type. */
type UntypedReplacements = Record<string, { run(payload: unknown, context: StepContext): unknown }["run"]>;

type Replacement<Step extends AnyStep> = (
  payload: Step["payload"],
  context: Step["context"],
) => Step["result"] | PromiseLike<Step["result"]>;

type Replacements<Steps> = unknown extends Steps
  ? UntypedReplacements
  : { readonly [Step in Extract<Steps, AnyStep> as Step["step"]]?: Replacement<Step> };

type StepsOf<Each> = Each extends { "~types"?: { steps?: infer Steps } } ? Steps : never;

/** Replacements for the steps of these workflows and their children, by node id, each typed like its original. */
export type StepReplacements<Workflows extends readonly unknown[]> = Replacements<StepsOf<Workflows[number]>>;

/** The name of the function that a step runs, also when it is a loop's body. */
function stepFunction({ type, config = {} }: NodeDefinition): string | undefined {
  const [node, body] = layersOf(nodeTypesByName.get(type), config);
  const reference = [node, body].find((layer) => layer?.type === nodeTypes.STEP)?.config.function;
  return isFunctionReference(reference) ? reference.$fn : undefined;
}

/** Copies of the workflows in which every step with one of these ids, in a child too, runs its replacement. */
export function replaceSteps(
  workflows: readonly Workflow[],
  steps: Readonly<Record<string, WorkflowFunction | undefined>>,
): Workflow[] {
  const replacements = new Map(Object.entries(steps));
  const nodes = withChildren(workflows).flatMap(({ definition }) => definition.nodes);
  const stepIds = new Set(nodes.filter(stepFunction).map(({ nodeId }) => nodeId));
  for (const id of replacements.keys()) {
    if (!stepIds.has(id))
      throw new Error(
        `These workflows have no step ${quote(id)} to replace${didYouMean(id, stepIds) || "."}`,
      );
  }

  const copies = new Map<Workflow, Workflow>();
  const replace = (workflow: Workflow): Workflow => {
    const known = copies.get(workflow);
    if (known) return known;
    const functions = new Map(workflow.functions);
    for (const node of workflow.definition.nodes) {
      const [name, replacement] = [stepFunction(node), replacements.get(node.nodeId)];
      if (name !== undefined && replacement) functions.set(name, replacement);
    }
    const copy = { ...workflow, functions, children: workflow.children.map(replace) };
    copies.set(workflow, copy);
    return copy;
  };
  return workflows.map(replace);
}

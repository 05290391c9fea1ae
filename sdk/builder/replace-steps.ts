import { isFunctionReference, type NodeDefinition } from "../format/definition.js";
import { layersOf, undoOf } from "../format/graph.js";
import { nodeTypes, nodeTypesByName } from "../format/node-types/index.js";
import { didYouMean, quote } from "../format/problem.js";
import { type Workflow, type WorkflowFunction, withChildren } from "../format/workflow.js";
import type { Ending } from "../model/execution.js";
import type { EndContext, StepContext, UndoContext } from "./context.js";
import type { StepRecord } from "./node-records.js";
import type { Output } from "./payloads.js";
import type { Undone } from "./stream-options.js";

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

type Undos<Steps> = unknown extends Steps
  ? Record<string, { run(undone: Undone, context: UndoContext): unknown }["run"]>
  : {
      readonly [Step in Extract<Steps, AnyStep> as Step["step"]]?: (
        undone: Undone<Step["payload"], Output<Step["result"]>>,
        context: UndoContext<Step["context"]["input"]>,
      ) => unknown;
    };

/** The same for their `undo` functions. */
export type UndoReplacements<Workflows extends readonly unknown[]> = Undos<StepsOf<Workflows[number]>>;

type FunctionsById = Readonly<Record<string, WorkflowFunction | undefined>>;

export interface Replaced {
  readonly steps?: FunctionsById;
  readonly undos?: FunctionsById;
  readonly onEnd?: (ending: Ending, context: EndContext) => unknown;
}

const nameOf = (reference: unknown): string | undefined =>
  isFunctionReference(reference) ? reference.$fn : undefined;

const onEndNameOf = ({ definition }: Workflow): string | undefined =>
  nameOf(definition.onEnd?.config.function);

/** For each kind of function that a node can have, its name. That of a step may be a loop's body. */
const FUNCTION_OF = {
  step({ type, config = {} }: NodeDefinition): string | undefined {
    const [node, body] = layersOf(nodeTypesByName.get(type), config);
    return nameOf([node, body].find((layer) => layer?.type === nodeTypes.STEP)?.config.function);
  },
  undo: (node: NodeDefinition): string | undefined => nameOf(undoOf(node)?.config.function),
};

/** The replacements by the names of the functions that they stand for. */
function byName(
  nodes: readonly NodeDefinition[],
  kind: keyof typeof FUNCTION_OF,
  byId: FunctionsById = {},
): [string, WorkflowFunction][] {
  const replaceable = nodes.filter(FUNCTION_OF[kind]);
  const ids = new Set(replaceable.map(({ nodeId }) => nodeId));
  return Object.entries(byId).flatMap(([id, replacement]) => {
    if (!ids.has(id))
      throw new Error(`These workflows have no ${kind} ${quote(id)} to replace${didYouMean(id, ids) || "."}`);
    return replaceable.flatMap((node): [string, WorkflowFunction][] =>
      replacement && node.nodeId === id ? [[FUNCTION_OF[kind](node) as string, replacement]] : [],
    );
  });
}

/** Copies of the workflows in which every step or undo with one of these ids, in a child too, runs its replacement. */
export function replaceSteps(workflows: readonly Workflow[], { steps, undos, onEnd }: Replaced): Workflow[] {
  const all = withChildren(workflows);
  if (onEnd && !all.some(onEndNameOf)) throw new Error("These workflows have no onEnd function to replace.");
  const nodes = all.flatMap(({ definition }) => definition.nodes);
  const replacements = new Map([...byName(nodes, "step", steps), ...byName(nodes, "undo", undos)]);
  const copies = new Map<Workflow, Workflow>();
  const replace = (workflow: Workflow): Workflow => {
    const known = copies.get(workflow);
    if (known) return known;
    const onEndName = onEndNameOf(workflow);
    const functions = new Map(
      Array.from(workflow.functions, ([name, own]) => [
        name,
        (name === onEndName ? onEnd : replacements.get(name)) ?? own,
      ]),
    );
    const copy = { ...workflow, functions, children: workflow.children.map(replace) };
    copies.set(workflow, copy);
    return copy;
  };
  return workflows.map(replace);
}

import { isDeepStrictEqual } from "node:util";
import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import { planWorkflow } from "../../../sdk/format/planner.js";
import { quote } from "../../../sdk/format/problem.js";
import { childWorkflowIds } from "../../../sdk/format/references.js";
import type { Workflow, WorkflowFunction } from "../../../sdk/format/workflow.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Behaviour, NodeHandler, NodeSetup } from "../../nodes/behaviour.js";
import { createBehaviour } from "../../nodes/index.js";
import { mayGetSeveral } from "../../nodes/repeated-ids.js";
import { discardTerminal } from "../../nodes/terminals.js";
import type { GraphRow } from "../../store/definitions.js";
import type { InboxRow } from "../../store/inbox.js";
import type { CallerSchemas, Layout } from "../../store/schema.js";
import { requireNode } from "../base/errors.js";
import { applyLayout } from "../journal/layout.js";

export interface SignalNode {
  readonly node: PlanNode;
  readonly signal: NonNullable<NodeHandler["signal"]>;
}

/** One version of a workflow, ready to run. */
export interface CompiledWorkflow {
  readonly definitionId: number;
  readonly namespace: string;
  readonly workflowId: string;
  readonly version: string;
  readonly revision: number;
  readonly plan: Plan;
  readonly schemas: CallerSchemas;
  /** What this server has loaded of its revision, for the schemas. It may have another graph. */
  readonly code: Workflow | undefined;
  readonly functions: ReadonlyMap<string, WorkflowFunction>;
  /** Whether this server has all its functions. */
  readonly isRunnable: boolean;
  readonly signalNodes: readonly SignalNode[];
  readonly continuingNodes: readonly PlanNode[];
  readonly limitedNodes: readonly PlanNode[];
  readonly childWorkflowIds: readonly string[];
  /** Whether it can have open waits or children. */
  readonly waitsForOthers: boolean;
  /** Whether a node can get several messages, whose positions then depend on timing. */
  readonly hasSeveralMessages: boolean;
  behaviourOf(node: PlanNode): Behaviour;
  /** For a node's `undo`, or the plan's `onEnd`. */
  handlerOf(action: PlanNode): NodeHandler;
}

export function compileWorkflow(
  { id, namespace, workflowId, version, revision, definition, schemas, functions: names }: GraphRow,
  code: Workflow | undefined,
  setup: Omit<NodeSetup, "node">,
): CompiledWorkflow {
  const plan = planWorkflow(definition);
  // A server that lacks the code still answers for the workflow, so it needs the behaviours, if never to call them.
  const missing = (name: string) => (): never => {
    throw new Error(`This server has not loaded the function ${name}.`);
  };
  const functions = new Map(names.map((name) => [name, setup.functions.get(name) ?? missing(name)]));
  const behaviours = plan.nodes.map((node) => createBehaviour({ ...setup, functions, node }));
  const signalNodes = plan.nodes.flatMap((node) => {
    const behaviour = behaviours[node.index];
    return behaviour?.kind === "handler" && behaviour.signal ? [{ node, signal: behaviour.signal }] : [];
  });
  const continuingNodes = plan.nodes.filter((node) => (behaviours[node.index] as NodeHandler).continuesAsNew);
  const actions = [plan.onEnd, ...plan.nodes.map(({ undo }) => undo)].filter(
    (action) => action !== undefined,
  );
  const handlers = new Map(actions.map((node) => [node, createBehaviour({ ...setup, functions, node })]));
  const children = childWorkflowIds(definition);
  return {
    definitionId: id,
    namespace,
    workflowId,
    version,
    revision,
    plan,
    schemas,
    code,
    functions,
    isRunnable: names.every((name) => setup.functions.has(name)),
    signalNodes,
    continuingNodes,
    limitedNodes: plan.nodes.filter((node) => (behaviours[node.index] as NodeHandler).limit),
    childWorkflowIds: children,
    waitsForOthers: signalNodes.length > 0 || children.length > 0,
    hasSeveralMessages: mayGetSeveral(plan.nodes),
    behaviourOf: (node) => behaviours[node.index] as Behaviour,
    handlerOf: (action) => handlers.get(action) as NodeHandler,
  };
}

const RETIRED: Behaviour = discardTerminal();

/** The workflow as it is for an execution that has moved to it. */
export function withLayout(workflow: CompiledWorkflow, layout: Layout): CompiledWorkflow {
  const plan = applyLayout(workflow.plan, layout);
  const originals = new Map(workflow.plan.nodes.map((node) => [node.id, node]));
  return {
    ...workflow,
    plan,
    signalNodes: workflow.signalNodes.map(({ node, signal }) => ({
      node: requireNode(plan, node.id),
      signal,
    })),
    continuingNodes: workflow.continuingNodes.map(({ id }) => requireNode(plan, id)),
    limitedNodes: workflow.limitedNodes.map(({ id }) => requireNode(plan, id)),
    behaviourOf: ({ id, role }) =>
      role === "retired" ? RETIRED : workflow.behaviourOf(originals.get(id) as PlanNode),
  };
}

export function signalOf(
  { signalNodes }: CompiledWorkflow,
  node: PlanNode,
): SignalNode["signal"] | undefined {
  return signalNodes.find((each) => each.node === node)?.signal;
}

/** Whether two nodes wait for the same signals, or both for none. */
export function haveSameNames(
  one: SignalNode["signal"] | undefined,
  other: SignalNode["signal"] | undefined,
): boolean {
  return isDeepStrictEqual(one?.names.toSorted(), other?.names.toSorted());
}

/** The name of a signal that was stored for a node with this `signal`. */
export function nameOfSignal({ name }: Pick<InboxRow, "name">, signal: SignalNode["signal"]): string {
  return name ?? (signal.names[0] as string);
}

export function mayTakeSignal(
  { node, signal }: SignalNode,
  row: Pick<InboxRow, "node" | "name" | "anyNode">,
): boolean {
  return row.node === node.index || (row.anyNode && signal.names.includes(row.name as string));
}

export function missingCode({ workflowId, revision }: CompiledWorkflow): MillraceError {
  const message = `This server has not loaded the code of workflow ${quote(workflowId)} (revision ${revision}), so it cannot check what you sent.`;
  return new MillraceError("UNAVAILABLE", message);
}

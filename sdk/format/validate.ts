import { checkGraph } from "./check-graph.js";
import type { Problem } from "./definition.js";
import { graphOf, layersOf } from "./graph.js";
import { problemsWith } from "./issues.js";
import { isRecord } from "./json.js";
import { DEFAULT_MAX_MESSAGE_BYTES, MAX_EDGES, MAX_NODES, MAX_PROBLEMS } from "./limits.js";
import { nodeTypes, nodeTypesByName } from "./node-types/index.js";
import type { Written } from "./node-types/node-type.js";
import { encodePayload, PayloadError } from "./payload.js";
import { didYouMean, formatPath, offer, quote } from "./problem.js";
import { pairSplits } from "./splits.js";
import { workflowSchema } from "./workflow-schema.js";

export { checkId } from "./id.js";
export { describeProblem, InvalidWorkflowError } from "./problem.js";

export interface ValidationOptions {
  /** Whether the namespace has a workflow. Without it, sub-workflows are taken on trust. */
  hasWorkflow?(id: string): boolean;
}

/** Everything that is wrong with one workflow; nothing, if it is a valid `WorkflowDefinition`. */
export function validateWorkflow(definition: unknown, options: ValidationOptions = {}): Problem[] {
  if (!isRecord(definition))
    return [{ message: "a workflow must be an object with workflowId, nodes and edges" }];
  const refusals = checkLimits(definition);
  if (refusals.length > 0) return refusals;

  const problems: Problem[] = [];
  for (const problem of checkWorkflow(definition, options)) {
    if (problems.length === MAX_PROBLEMS)
      return [...problems, { message: "there are more problems than these" }];
    problems.push(problem);
  }
  return problems;
}

/** Past these, nothing else is looked at: the other checks may then assume JSON of a bounded size and depth. */
function checkLimits(definition: Written): Problem[] {
  const excess = Object.entries({ nodes: MAX_NODES, edges: MAX_EDGES }).flatMap(([path, limit]) => {
    const { length } = listOf(definition[path]);
    const message = `has ${length} ${path}, and the limit is ${limit.toLocaleString("en-US")}`;
    return length > limit ? [{ path, message }] : [];
  });
  if (excess.length > 0) return excess;
  try {
    encodePayload(definition, DEFAULT_MAX_MESSAGE_BYTES);
    return [];
  } catch (error) {
    if (!(error instanceof PayloadError)) throw error;
    return [
      locate(definition, error.keys, error.keys.length > 0 ? error.reason : `the workflow ${error.reason}`),
    ];
  }
}

function* checkWorkflow(definition: Written, options: ValidationOptions): Generator<Problem> {
  for (const { keys, message } of problemsWith(workflowSchema, definition))
    yield locate(definition, keys, message);
  const { nodes, edges, workflowId } = definition;
  if (!Array.isArray(nodes)) return;

  const graph = graphOf(nodes, listOf(edges));
  const isKnown = (id: string): boolean => id === workflowId || (options.hasWorkflow?.(id) ?? true);
  for (const [index, node] of nodes.entries()) {
    if (!isRecord(node)) continue;
    const first = graph.vertices.get(node.nodeId as string)?.index ?? index;
    const problems = [...checkNode(node, isKnown)];
    if (first !== index)
      problems.unshift({ path: "nodeId", message: `is a duplicate: nodes[${first}] has this id` });
    for (const problem of problems) yield atNode(node, index, problem);
  }
  if (!Array.isArray(edges)) return;

  const loose = new Set<unknown>();
  for (const [index, edge] of edges.entries()) {
    if (!isRecord(edge)) continue;
    for (const [end, otherEnd] of [
      ["source", "target"],
      ["target", "source"],
    ] as const) {
      const id = edge[end];
      if (graph.vertices.has(id as string)) continue;
      loose.add(edge[otherEnd]);
      if (typeof id !== "string") continue;
      const nodeId = graph.vertices.get(edge[otherEnd] as string)?.id;
      const message = `there is no node ${quote(id)}${didYouMean(id, graph.vertices.keys())}`;
      yield { ...(nodeId !== undefined && { nodeId }), path: `edges[${index}].${end}`, message };
    }
  }
  yield* checkGraph(graph, loose);
  yield* pairSplits(graph).problems;
}

function* checkNode(
  { type: name, config: written = {} }: Written,
  isKnown: (id: string) => boolean,
): Generator<Problem> {
  if (typeof name === "string" && !nodeTypesByName.has(name)) {
    yield {
      path: "type",
      message: `unknown node type ${quote(name)}${offer(name, [...nodeTypesByName.keys()])}`,
    };
  }
  if (!isRecord(written)) return;
  for (const { type, config, keys } of layersOf(nodeTypesByName.get(name as string), written)) {
    const prefix = formatPath(keys);
    for (const issue of problemsWith(type.options, config)) {
      yield { path: formatPath([...keys, ...issue.keys]), message: issue.message };
    }
    for (const { path, message } of type.check(config)) yield { path: `${prefix}.${path}`, message };
    if (
      type === nodeTypes.SUB_WORKFLOW &&
      typeof config.workflowId === "string" &&
      !isKnown(config.workflowId)
    ) {
      yield {
        path: `${prefix}.workflowId`,
        message: `the namespace has no workflow ${quote(config.workflowId)}`,
      };
    }
  }
}

function locate(definition: Written, keys: readonly PropertyKey[], message: string): Problem {
  const [list, index, ...inside] = keys;
  if (list === "nodes" && typeof index === "number" && inside.length > 0) {
    return atNode(listOf(definition.nodes)[index], index, { path: formatPath(inside), message });
  }
  return keys.length > 0 ? { path: formatPath(keys), message } : { message };
}

/** A node is known by its id, or by its place when it has none. */
function atNode(node: unknown, index: number, { path, message }: Problem): Problem {
  return isRecord(node) && typeof node.nodeId === "string"
    ? { nodeId: node.nodeId, path, message }
    : { path: `nodes[${index}].${path}`, message };
}

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

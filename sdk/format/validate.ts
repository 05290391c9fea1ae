import { countParts, limitingParts, TooManyPartsError } from "../expression/compiled-parts.js";
import { checkGraph } from "./check-graph.js";
import { checkAction, checkNode } from "./check-node.js";
import type { Problem, WorkflowDefinition } from "./definition.js";
import { type Finding, findingsOf } from "./findings.js";
import { type Graph, graphOf } from "./graph.js";
import { isRecord, parseJson } from "./json.js";
import {
  MAX_DEFINITION_BYTES,
  MAX_DEFINITION_VALUES,
  MAX_EDGES,
  MAX_NODES,
  MAX_SCHEDULES,
} from "./limits.js";
import type { Written } from "./node-types/node-type.js";
import { encodePayload, PayloadError } from "./payload.js";
import { collectProblems, didYouMean, formatPath, pastLimit, quote } from "./problem.js";
import { withFormerIds } from "./renames.js";
import { findLimitClashes } from "./shared-limits.js";
import { pairSplits } from "./splits.js";
import { workflowSchema } from "./workflow-schema.js";

export { describeProblem, InvalidWorkflowError } from "./problem.js";

export interface ValidationOptions {
  /** Whether the namespace has a workflow. If this is omitted, sub-workflow ids are not checked. */
  hasWorkflow?(id: string): boolean;
}

const LIST_LIMITS = { nodes: MAX_NODES, edges: MAX_EDGES, schedules: MAX_SCHEDULES };
/** The start of a placeholder, or of a hole in a template. */
const HOLE_START = /\$\{|\{\{/g;
const PARTS_PER_HOLE = 10;

/** Returns all the problems of one workflow. The list is empty for a valid `WorkflowDefinition`. */
export function validateWorkflow(definition: unknown, options: ValidationOptions = {}): Problem[] {
  try {
    return limitingParts(() => collectProblems(checkDefinition(definition, options)));
  } catch (error) {
    if (!(error instanceof TooManyPartsError)) throw error;
    return [{ message: error.message }];
  }
}

/** Checks the limits first, and stops if one is exceeded. The other checks see the definition as it would be stored. */
function checkDefinition(definition: unknown, options: ValidationOptions): Iterable<Problem> {
  if (!isRecord(definition))
    return [{ message: "a workflow must be an object with workflowId, nodes and edges" }];
  const excess = Object.entries(LIST_LIMITS).flatMap(([path, limit]) => {
    const { length } = itemsOf(definition[path]);
    return length > limit ? [{ path, message: pastLimit(length, path, limit) }] : [];
  });
  if (excess.length > 0) return excess;
  try {
    const text = encodePayload(definition, MAX_DEFINITION_BYTES, MAX_DEFINITION_VALUES);
    // Any text is valid as placeholders, so no check compiles them.
    countParts((text.match(HOLE_START)?.length ?? 0) * PARTS_PER_HOLE);
    return checkWorkflow(parseJson(text) as Written, options);
  } catch (error) {
    if (!(error instanceof PayloadError)) throw error;
    const { keys, reason } = error;
    return [
      keys.length > 0 ? locate(definition, { keys, message: reason }) : { message: `the workflow ${reason}` },
    ];
  }
}

function* checkWorkflow(definition: Written, options: ValidationOptions): Generator<Problem> {
  let isSound = true;
  for (const finding of findingsOf(workflowSchema, definition)) {
    isSound = false;
    yield locate(definition, finding);
  }
  yield* checkAction(definition.onEnd, "onEnd");
  const { nodes, edges, workflowId } = definition;
  if (!Array.isArray(nodes)) return;

  const graph = graphOf(nodes, itemsOf(edges));
  const hasWorkflow = (id: string): boolean => id === workflowId || (options.hasWorkflow?.(id) ?? true);
  for (const [index, node] of nodes.entries()) {
    if (!isRecord(node)) continue;
    const first = graph.vertices.get(node.nodeId as string)?.index ?? index;
    if (first !== index) {
      yield atNode(node, index, { path: "nodeId", message: `is a duplicate: nodes[${first}] has this id` });
    }
    for (const problem of checkNode(node, hasWorkflow)) {
      isSound = false;
      yield atNode(node, index, problem);
    }
  }
  if (isSound) yield* findLimitClashes([definition as unknown as WorkflowDefinition]);
  yield* checkRenamed(definition.renamed, graph);
  if (!Array.isArray(edges)) return;
  yield* checkGraph(graph);
  yield* pairSplits(graph).problems;
}

function* checkRenamed(renamed: unknown, { vertices }: Graph): Generator<Problem> {
  if (!isRecord(renamed)) return;
  // A node that was renamed twice may have an entry for each time.
  const known = withFormerIds(renamed, vertices.keys());
  for (const [former, present] of Object.entries(renamed)) {
    if (typeof present !== "string" || known.has(present)) continue;
    const message = `${quote(present)} is not a node${didYouMean(present, vertices.keys())}. Write the former id first, and the present one second`;
    yield { path: formatPath(["renamed", former]), message };
  }
}

function locate(definition: Written, { keys, message }: Finding): Problem {
  const [list, index, ...inside] = keys;
  return list === "nodes" && typeof index === "number" && inside.length > 0
    ? atNode(itemsOf(definition.nodes)[index], index, { path: formatPath(inside), message })
    : { path: formatPath(keys), message };
}

/** Locates a problem by its node's id, or by the node's index if it has no id. */
function atNode(node: unknown, index: number, { path, message }: Problem): Problem {
  return isRecord(node) && typeof node.nodeId === "string" && node.nodeId !== ""
    ? { nodeId: node.nodeId, path, message }
    : { path: `nodes[${index}].${path}`, message };
}

function itemsOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

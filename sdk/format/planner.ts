import type { ActionDefinition, NodeDefinition, WorkflowDefinition } from "./definition.js";
import { graphOf, undoOf, type Vertex } from "./graph.js";
import type { JsonObject } from "./json.js";
import { type EnginePolicy, engineOptions } from "./node-types/engine-options.js";
import type { NodeType } from "./node-types/node-type.js";
import { whilePlanning } from "./node-types/syntax.js";
import {
  type Link,
  type NodePolicy,
  type Plan,
  type PlanNode,
  type Ports,
  type RetryPolicy,
  SPLIT_PORT,
} from "./plan.js";
import { carrier } from "./ports.js";
import { pairSplits } from "./splits.js";

type Draft = PlanNode & { readonly inputs: Link[]; readonly outputs: Link[] };

const DEFAULT_POLICY = engineOptions.parse({});
const DEFAULT_BACKOFF_MS = 200;
const DEFAULT_MAX_BACKOFF_MS = 10_000;
// Without any cap, a short backoff with many attempts would end in delays of years.
const UNCAPPED_DOUBLINGS = 10;
// An undo or an `onEnd` runs unattended, so by default it is retried for some minutes.
const ACTION_RETRY = { maxAttempts: 10, backoffMs: 1000 };

/** The policy of `retry: {}`. */
export const DEFAULT_RETRY: RetryPolicy = retryPolicyOf(
  engineOptions.parse({ retry: {} }).retry as NonNullable<EnginePolicy["retry"]>,
);

/** Takes a definition that has passed validation. */
export function planWorkflow(definition: WorkflowDefinition): Plan {
  // Plans from the JSON form, which is what was validated and stored, so that every server runs the same plan.
  const stored: WorkflowDefinition = JSON.parse(JSON.stringify(definition));
  const graph = graphOf(stored.nodes, stored.edges);
  const nodes = Array.from(graph.vertices.values(), (vertex) => planNode(vertex, stored.nodes));
  const planned = ({ index }: Vertex): Draft => nodes[index] as Draft;
  const link = (from: Vertex, to: Vertex, pairing: boolean, ports: readonly string[]): void => {
    const [source, target] = [planned(from), planned(to)];
    const carries = carrier(ports, source.ports.setAside);
    const link = {
      source,
      target,
      pairing,
      ports,
      carries,
      slot: source.outputs.length,
      after: 0,
      history: [],
      earlier: [],
    };
    source.outputs.push(link);
    target.inputs.push(link);
  };

  for (const edge of graph.edges) {
    const { source, target } = edge;
    const between = source.outputs.filter((other) => other.target === target);
    if (between[0] !== edge) continue;
    link(
      source,
      target,
      false,
      between.map(({ port }) => port),
    );
  }
  for (const [gather, splitter] of pairSplits(graph).splitters) {
    link(splitter, gather, true, [SPLIT_PORT]);
  }
  const onEnd = stored.onEnd && planAction("$onEnd", stored.onEnd);
  return { definition, nodes, order: graph.order.map(planned), ...(onEnd && { onEnd }) };
}

function planAction(nodeId: string, { type, config }: ActionDefinition): PlanNode {
  const { retry, ...engine } = (config.engine ?? {}) as JsonObject;
  const retried = { ...config, engine: { ...engine, retry: { ...ACTION_RETRY, ...(retry as JsonObject) } } };
  // What its function returns is not used, and so need not be JSON.
  const nodes = [{ nodeId, type, config: type === "STEP" ? { ...retried, output: "KEEP" } : retried }];
  return planNode(graphOf(nodes, []).order[0] as Vertex, nodes);
}

function planNode(
  { index, id, type: known, config, ports }: Vertex,
  nodes: readonly NodeDefinition[],
): Draft {
  const type = known as NodeType;
  const options = whilePlanning(() => type.options.parse(config));
  const undo = undoOf(nodes[index] as NodeDefinition);
  return {
    index,
    id,
    type: nodes[index]?.type as string,
    role: type.role,
    options,
    policy: policyOf(type, options),
    inputs: [],
    outputs: [],
    givesResults: type.givesResults,
    setAsidePorts: setAsidePortsOf(ports as Ports, options),
    ports: ports as Ports,
    ...(undo && { undo: planAction(id, undo) }),
  };
}

function setAsidePortsOf({ setAside }: Ports, options: unknown): string[] {
  const { errorPort } = options as { errorPort?: string };
  return errorPort === undefined ? [...setAside] : [...setAside, errorPort];
}

function retryPolicyOf({
  backoffMs,
  maxBackoffMs,
  ...retry
}: NonNullable<EnginePolicy["retry"]>): RetryPolicy {
  return {
    ...retry,
    backoffMs: backoffMs ?? DEFAULT_BACKOFF_MS,
    maxBackoffMs:
      maxBackoffMs ?? Math.max(DEFAULT_MAX_BACKOFF_MS, (backoffMs ?? 0) * 2 ** UNCAPPED_DOUBLINGS),
  };
}

function policyOf(type: NodeType, options: unknown): NodePolicy {
  // On a FILTER, `engine` may be the name of a language.
  const { engine, ordered } = options as { engine?: EnginePolicy | string; ordered?: boolean };
  const { elementTimeoutMs, retry, ...policy } = typeof engine === "object" ? engine : DEFAULT_POLICY;
  return {
    ...policy,
    ...(retry && { retry: retryPolicyOf(retry) }),
    ...type.timeLimits(options),
    ...(ordered === false && { unordered: true }),
    ...(elementTimeoutMs !== undefined && { elementTimeoutMs }),
  };
}

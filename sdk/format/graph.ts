import type { ActionDefinition, NodeDefinition } from "./definition.js";
import { isRecord } from "./json.js";
import { type NodeTypeName, nodeTypesByName } from "./node-types/index.js";
import type { NodeType, Written } from "./node-types/node-type.js";
import { EVERY_PORT, type Ports } from "./plan.js";
import { portsOf } from "./ports.js";

export interface Vertex {
  /** Its index in the definition's `nodes`. */
  readonly index: number;
  readonly id: string;
  /** Absent, like `ports`, when the type is unknown. */
  readonly type: NodeType | undefined;
  readonly ports: Ports | undefined;
  readonly config: Written;
  readonly inputs: Edge[];
  readonly outputs: Edge[];
}

export interface Edge {
  /** Its index in the definition's `edges`. */
  readonly index: number;
  readonly source: Vertex;
  readonly target: Vertex;
  readonly port: string;
  /** Whether it has a `sourcePort`. Without one, `port` is `EVERY_PORT`. */
  readonly namesPort: boolean;
}

export interface LooseEnd {
  readonly index: number;
  readonly end: "source" | "target";
  readonly written: unknown;
  readonly other: Vertex | undefined;
}

export interface Graph {
  /** By id. If several nodes have the same id, the first is used. */
  readonly vertices: ReadonlyMap<string, Vertex>;
  /** The edges whose source and target both exist. */
  readonly edges: readonly Edge[];
  /** The edge ends that name an unknown node, each with the node at the other end of the edge. */
  readonly looseEnds: readonly LooseEnd[];
  /** Parents before their children. It lacks the nodes that are in or after a cycle. */
  readonly order: readonly Vertex[];
}

/** Builds as much of the graph as possible, so that it can be checked even when parts of the definition are invalid. */
export function graphOf(nodes: readonly unknown[], edgeList: readonly unknown[]): Graph {
  const vertices = new Map<string, Vertex>();
  for (const [index, node] of nodes.entries()) {
    if (!isRecord(node) || typeof node.nodeId !== "string" || vertices.has(node.nodeId)) continue;
    const type = nodeTypesByName.get(node.type as string);
    const config = isRecord(node.config) ? node.config : {};
    const ports = type && portsOf(type, config);
    vertices.set(node.nodeId, { index, id: node.nodeId, type, ports, config, inputs: [], outputs: [] });
  }

  const edges: Edge[] = [];
  const looseEnds: LooseEnd[] = [];
  for (const [index, written] of edgeList.entries()) {
    if (!isRecord(written)) continue;
    const source = vertices.get(written.source as string);
    const target = vertices.get(written.target as string);
    if (!source) looseEnds.push({ index, end: "source", written: written.source, other: target });
    if (!target) looseEnds.push({ index, end: "target", written: written.target, other: source });
    if (!source || !target) continue;
    const port = typeof written.sourcePort === "string" ? written.sourcePort : EVERY_PORT;
    const edge = { index, source, target, port, namesPort: written.sourcePort !== undefined };
    edges.push(edge);
    source.outputs.push(edge);
    target.inputs.push(edge);
  }
  return { vertices, edges, looseEnds, order: sort([...vertices.values()]) };
}

function sort(vertices: readonly Vertex[]): Vertex[] {
  const unmet = new Map(vertices.map((vertex) => [vertex, vertex.inputs.length]));
  const order = vertices.filter((vertex) => vertex.inputs.length === 0);
  for (const vertex of order) {
    for (const { target } of vertex.outputs) {
      const left = (unmet.get(target) ?? 0) - 1;
      unmet.set(target, left);
      if (left === 0) order.push(target);
    }
  }
  return order;
}

/** Yields a node and then, if it is a loop, each target nested in it. `keys` is the path to each one's options. */
export function* layersOf(
  type: NodeType | undefined,
  config: Written,
  keys: readonly string[] = ["config"],
): Generator<{ type: NodeType; config: Written; keys: readonly string[] }> {
  if (!type) return;
  yield { type, config, keys };
  const target = type.target(config);
  if (target) yield* layersOf(target.type, target.config, [...keys, "targetConfig"]);
}

/** Returns the options of each layer of the node (see `layersOf`) that has the type `wanted`. */
export function configsOfType({ type, config = {} }: NodeDefinition, wanted: NodeTypeName): Written[] {
  return [...layersOf(nodeTypesByName.get(type), config)]
    .filter((layer) => layer.type === nodeTypesByName.get(wanted))
    .map((layer) => layer.config);
}

/** A node's `undo`, or that of its loop's target. */
export function undoOf({ type, config = {} }: NodeDefinition): ActionDefinition | undefined {
  return [...layersOf(nodeTypesByName.get(type), config)].at(-1)?.config.undo as ActionDefinition | undefined;
}

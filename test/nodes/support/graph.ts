import type { JsonObject, Workflow } from "millrace";

/** Options as they are written in JSON, except that a function stands for a reference to itself. */
// biome-ignore lint/suspicious/noExplicitAny: each test gives its functions payloads of its own shape
export type Config = Record<string, any>;
export type Node = readonly [type: string, config?: Config];

export interface Graph {
  readonly nodes: Readonly<Record<string, Node>>;
  /** Paths such as `in > route:left > out`, where `:left` is the port by which the next edge leaves. */
  readonly paths: readonly string[];
  /** The workflows that it starts, by id. */
  readonly children?: Readonly<Record<string, Graph>>;
}

/** These nodes and paths, with a trigger `in` and a terminal `out`. */
export function graph(nodes: Graph["nodes"], ...paths: string[]): Graph {
  return { nodes: { in: ["API_TRIGGER"], ...nodes, out: ["RESULT_TERMINAL"] }, paths };
}

/** These nodes one after another. */
export function line(nodes: Graph["nodes"]): Graph {
  return graph(nodes, ["in", ...Object.keys(nodes), "out"].join(" > "));
}

export const EACH: Node = ["SPLITTER", { itemsPath: "payload" }];

/** One node, called `node`, that gets each item of the input. All its ports but those that are set aside lead to `out`. */
export function forEach(type: string, config: Config): Graph {
  return graph({ each: EACH, node: [type, config] }, "in > each > node:* > out");
}

// biome-ignore lint/suspicious/noExplicitAny: as above
export function step(run: (payload: any, context: any) => unknown, config: Config = {}): Node {
  return ["STEP", { function: run, ...config }];
}

export interface Edge {
  readonly source: string;
  readonly target: string;
  readonly sourcePort?: string;
}

const parsedPaths = new WeakMap<Graph["paths"], readonly Edge[]>();

export function edgesOf({ paths }: Graph): readonly Edge[] {
  const edges = parsedPaths.get(paths) ?? parsePaths(paths);
  parsedPaths.set(paths, edges);
  return edges;
}

function parsePaths(paths: Graph["paths"]): Edge[] {
  return paths.flatMap((path) => {
    const stops = path.split(" > ").map((stop) => stop.split(":") as [string, string?]);
    return stops.slice(1).map(([target], place) => {
      const [source, sourcePort] = stops[place] as [string, string?];
      return { source, target, ...(sourcePort && { sourcePort }) };
    });
  });
}

export function workflowOf(shape: Graph, id: string, namespace: string): Workflow {
  const functions = new Map<string, () => unknown>();
  const refer = (_: string, value: unknown) => {
    if (typeof value !== "function") return value;
    const $fn = `${id}.${functions.size}`;
    functions.set($fn, value as () => unknown);
    return { $fn };
  };
  const nodes = Object.entries(shape.nodes).map(([nodeId, [type, config = {}]]) => ({
    nodeId,
    type,
    config: JSON.parse(JSON.stringify(config, refer)) as JsonObject,
  }));
  return {
    id,
    namespace,
    definition: { workflowId: id, nodes, edges: edgesOf(shape) },
    functions,
    signalSchemas: new Map(),
    children: Object.entries(shape.children ?? {}).map(([childId, child]) =>
      workflowOf(child, childId, namespace),
    ),
  };
}

import { validateWorkflow, type WorkflowDefinition } from "millrace";
import { describeProblem } from "../../sdk/format/problem.js";

type Nodes = Record<string, string | [type: string, config: object]>;

/** Each path reads like `in > check:invalid > out`, where a port follows the node that it belongs to. */
export function graph(nodes: Nodes, ...paths: string[]): WorkflowDefinition {
  const all = { in: "API_TRIGGER", ...nodes, out: "RESULT_TERMINAL" } as Nodes;
  const edges = paths.flatMap((path) => {
    const stops = path.split(" > ").map((stop) => stop.split(":"));
    return stops.slice(1).map(([target], place) => {
      const [source, sourcePort] = stops[place] ?? [];
      return { source, target, ...(sourcePort !== undefined && { sourcePort }) };
    });
  });
  return {
    workflowId: "test",
    nodes: Object.entries(all).map(([nodeId, node]) =>
      typeof node === "string" ? { nodeId, type: node } : { nodeId, type: node[0], config: node[1] },
    ),
    edges,
  } as WorkflowDefinition;
}

export const plain = graph({}, "in > out");

/** A workflow around one processor, named `n`. */
export const around = (type: string, config: object) =>
  graph({ n: [type, config] }, "in > n > out", ...(type === "VALIDATE" ? ["n:invalid > out"] : []));

export const problemsOf = (...args: Parameters<typeof validateWorkflow>) =>
  validateWorkflow(...args).map(describeProblem);

export const fn = (name: string) => ({ $fn: name });
export const step: Nodes[string] = ["STEP", { function: fn("step") }];
export const split: Nodes[string] = ["SPLITTER", { itemsPath: "payload" }];

/** The least that each processor needs. */
export const LEAST = {
  STEP: { function: fn("step") },
  MAPPER: { mode: "PROJECTION", mapping: { total: "payload.price * 2" } },
  VALIDATE: { required: ["sku"] },
  FILTER: { condition: "payload.open" },
  BRANCH: { mode: "SELECT_KEY", selector: "payload.kind", cases: { a: "left" } },
  RECIPIENT_LIST: { expression: "payload.to" },
  SPLITTER: { itemsPath: "payload" },
  AGGREGATE: { size: 10 },
  JOIN: {},
  DELAY: { delayMs: 50 },
  LOOP_PREDICATE: { targetPluginId: "DELAY", targetConfig: { delayMs: 5 } },
  LOOP_STREAM: { targetPluginId: "STEP", targetConfig: { function: fn("body") } },
  SUB_WORKFLOW: { workflowId: "child" },
  WAIT_FOR_SIGNAL: { signal: "approval" },
  WAIT_FOR_ANY: { signals: ["upgraded", "cancelled"] },
  HTTP_REQUEST: { url: "https://example.com/orders/${payload.id}" },
  PROCESS_EXECUTOR: { command: ["echo", "${payload.text}"] },
};

export function nested(depth: number): unknown {
  let value: unknown = 1;
  for (let level = 0; level < depth; level++) value = [value];
  return value;
}

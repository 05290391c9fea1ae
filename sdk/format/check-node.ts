import type { Problem } from "./definition.js";
import { findingsOf } from "./findings.js";
import { layersOf } from "./graph.js";
import { isRecord } from "./json.js";
import { nodeTypes, nodeTypesByName } from "./node-types/index.js";
import type { Written } from "./node-types/node-type.js";
import { offerType } from "./node-types/yukta-types.js";
import { formatPath, quote } from "./problem.js";

/** Checks a node's type and options, and those of the target if it is a loop. Paths start at the node. */
export function* checkNode(node: Written, hasWorkflow: (id: string) => boolean): Generator<Problem> {
  const { type: name, config: written = {} } = node;
  if (typeof name !== "string") return;
  if (!nodeTypesByName.has(name)) {
    yield {
      path: "type",
      message: `unknown node type ${quote(name)}${offerType(name, [...nodeTypesByName.keys()])}`,
    };
  }
  if (!isRecord(written)) return;
  yield* checkBackoff(written);

  for (const { type, config, keys } of layersOf(nodeTypesByName.get(name), written)) {
    const prefix = formatPath(keys);
    for (const finding of findingsOf(type.options, config)) {
      yield { path: formatPath([...keys, ...finding.keys]), message: finding.message };
    }
    for (const { path, message } of type.check(config)) yield { path: `${prefix}.${path}`, message };
    const { workflowId } = config;
    if (type === nodeTypes.SUB_WORKFLOW && typeof workflowId === "string" && !hasWorkflow(workflowId)) {
      yield { path: `${prefix}.workflowId`, message: `the namespace has no workflow ${quote(workflowId)}` };
    }
  }
}

function* checkBackoff({ engine }: Written): Generator<Problem> {
  const { backoffMs, maxBackoffMs } =
    isRecord(engine) && isRecord(engine.retry) ? engine.retry : ({} as Written);
  if (typeof backoffMs !== "number" || typeof maxBackoffMs !== "number" || maxBackoffMs >= backoffMs) return;
  const message = `is below the backoff of ${backoffMs} ms, which it would cut short; raise it or leave it out`;
  yield { path: "config.engine.retry.maxBackoffMs", message };
}

import type { Problem } from "./definition.js";
import { findingsOf } from "./findings.js";
import { layersOf } from "./graph.js";
import { isRecord } from "./json.js";
import { ACTION_TYPES } from "./node-types/action.js";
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
    yield* checkAction(config.undo, `${prefix}.undo`);
    const { workflowId } = config;
    if (type === nodeTypes.SUB_WORKFLOW && typeof workflowId === "string" && !hasWorkflow(workflowId)) {
      yield { path: `${prefix}.workflowId`, message: `the namespace has no workflow ${quote(workflowId)}` };
    }
  }
}

/** Checks the options of an `undo` or an `onEnd`, which is at `prefix`. Its own schema has checked its shape. */
export function* checkAction(action: unknown, prefix: string): Generator<Problem> {
  if (!isRecord(action) || !ACTION_TYPES.some((type) => type === action.type) || !isRecord(action.config))
    return;
  const { undo, limit, ...config } = action.config;
  for (const { path, message } of checkNode({ ...action, config }, () => true))
    yield { path: `${prefix}.${path}`, message };
  const {
    retry: _,
    elementTimeoutMs: __,
    ...policy
  } = isRecord(config.engine) ? config.engine : ({} as Written);
  const unused = [
    ...Object.entries({ undo, limit }).flatMap(([key, value]) => (value === undefined ? [] : [[key]])),
    ...Object.keys(policy).map((key) => ["engine", key]),
  ];
  for (const keys of unused)
    yield { path: `${prefix}.config.${formatPath(keys)}`, message: "has no effect here" };
}

function* checkBackoff({ engine }: Written): Generator<Problem> {
  const { backoffMs, maxBackoffMs } =
    isRecord(engine) && isRecord(engine.retry) ? engine.retry : ({} as Written);
  if (typeof backoffMs !== "number" || typeof maxBackoffMs !== "number" || maxBackoffMs >= backoffMs) return;
  const message = `is below the backoff of ${backoffMs} ms, which it would cut short; raise it or leave it out`;
  yield { path: "config.engine.retry.maxBackoffMs", message };
}

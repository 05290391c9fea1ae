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

/** An `undo` or an `onEnd` emits nothing, needs no permit, has no idle limit, and cannot be undone. */
const UNUSED_IN_ACTION: readonly string[] = [
  "undo",
  "limit",
  "concurrency",
  "ordered",
  "timeoutSeconds",
  "output",
  "routeByStatus",
  "routeByExitCode",
];
const USED_ENGINE_OPTIONS: readonly string[] = ["retry", "elementTimeoutMs"];

/** Checks the options of an `undo` or an `onEnd`, which is at `prefix`. Its own schema has checked its shape. */
export function* checkAction(action: unknown, prefix: string): Generator<Problem> {
  if (!isRecord(action) || !ACTION_TYPES.some((type) => type === action.type) || !isRecord(action.config))
    return;
  const config = Object.fromEntries(
    Object.entries(action.config).filter(([option]) => !UNUSED_IN_ACTION.includes(option)),
  );
  for (const { path, message } of checkNode({ ...action, config }, () => true))
    yield { path: `${prefix}.${path}`, message };
  const engineOptions = isRecord(config.engine) ? Object.keys(config.engine) : [];
  const unused = [
    ...Object.keys(action.config).flatMap((option) => (UNUSED_IN_ACTION.includes(option) ? [[option]] : [])),
    ...engineOptions.flatMap((option) => (USED_ENGINE_OPTIONS.includes(option) ? [] : [["engine", option]])),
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

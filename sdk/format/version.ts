import { createHash } from "node:crypto";
import type { WorkflowDefinition } from "./definition.js";
import { isRecord } from "./json.js";
import { EVERY_PORT } from "./plan.js";

/** The options whose keys may be in any order. In all others, the key order affects what runs or is emitted. */
const UNORDERED = new Set([
  "engine",
  "retry",
  "failureBudget",
  "targetConfig",
  "headers",
  "env",
  "undo",
  "config",
  "limit",
  "rate",
]);

/**
 * A hash of the graph and its options. Stored executions refer to it, so it must never change for a definition:
 * that is why it reads what was written, and not the schemas or their defaults.
 */
export function versionOf(definition: WorkflowDefinition): string {
  const {
    workflowId,
    revision = 1,
    renamed,
    autoResume,
    deadlineMs,
    concurrency,
    key,
    tags,
    debounce,
    undo,
    onEnd,
    schedules,
    nodes,
    edges,
  } = definition;
  const essence = {
    workflowId,
    revision,
    renamed: sorted(renamed),
    autoResume,
    deadlineMs,
    concurrency: sorted(concurrency),
    key,
    tags: sorted(tags),
    debounce: sorted(debounce),
    undo,
    onEnd: sorted(onEnd),
    schedules: schedules?.map(sorted),
    nodes: nodes.map(({ nodeId, type, config = {} }) => [nodeId, type, sorted(withoutUnversioned(config))]),
    edges: edges.map(({ source, target, sourcePort = EVERY_PORT }) => [source, target, sourcePort]),
  };
  return createHash("sha256").update(JSON.stringify(essence)).digest("hex").slice(0, 16);
}

/**
 * Omits the option for keeping early signals which, like a signal's schema, may change while executions wait. It also
 * omits a child's first revision, so that a parent has the version that it had before parents named one.
 */
function withoutUnversioned({ keepExpectedSignals: _, ...config }: Record<string, unknown>): unknown {
  if (config.revision === 1) delete config.revision;
  if (isRecord(config.targetConfig)) config.targetConfig = withoutUnversioned(config.targetConfig);
  return config;
}

function sorted(options: unknown): unknown {
  if (!isRecord(options)) return options;
  const entries = Object.entries(options).map(([key, value]): [string, unknown] => {
    if (key === "cases" && Array.isArray(value)) return [key, value.map(sorted)];
    return [key, UNORDERED.has(key) ? sorted(value) : value];
  });
  return Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)));
}

import type { Problem } from "./definition.js";
import { findingsOf } from "./findings.js";
import { isRecord } from "./json.js";
import { MAX_BUNDLE_WORKFLOWS } from "./limits.js";
import { collectProblems, formatPath, InvalidWorkflowError, pastLimit, quote } from "./problem.js";
import { bundleSchema } from "./workflow-schema.js";

type Fields = Readonly<Record<string, unknown>>;

export interface Definitions {
  readonly namespace: string | undefined;
  /** Not validated yet. */
  readonly definitions: unknown[];
}

/** Reads the content of a file or request, which is either one workflow or a bundle of them. */
export function readDefinitions(value: unknown): Definitions {
  const isBundle = isRecord(value) && !("nodes" in value) && ("workflows" in value || "sessionId" in value);
  if (!isBundle) return { namespace: undefined, definitions: [value] };

  const problems = collectProblems(checkBundle(value));
  if (problems.length > 0) throw new InvalidWorkflowError(problems);
  const { sessionId, workflows } = value as { sessionId?: string; workflows: Record<string, Fields> };
  return {
    namespace: sessionId,
    definitions: Object.entries(workflows).map(([workflowId, workflow]) => ({ workflowId, ...workflow })),
  };
}

function* checkBundle(bundle: Fields): Generator<Problem> {
  const workflows = isRecord(bundle.workflows) ? bundle.workflows : {};
  const { length } = Object.keys(workflows);
  if (length > MAX_BUNDLE_WORKFLOWS) {
    yield { path: "workflows", message: pastLimit(length, "workflows", MAX_BUNDLE_WORKFLOWS) };
    return;
  }
  for (const { keys, message } of findingsOf(bundleSchema, bundle)) yield { path: formatPath(keys), message };
  for (const [id, workflow] of Object.entries(workflows)) {
    if (!isRecord(workflow) || (workflow.workflowId ?? id) === id) continue;
    yield {
      path: formatPath(["workflows", id, "workflowId"]),
      message: `differs from the workflow's key, ${quote(id)}; make them the same, or leave it out`,
    };
  }
}

import type { Problem } from "./definition.js";
import { problemsWith } from "./issues.js";
import { isRecord } from "./json.js";
import { formatPath, InvalidWorkflowError, quote } from "./problem.js";
import { bundleSchema } from "./workflow-schema.js";

export interface Definitions {
  readonly namespace: string | undefined;
  /** Still to be validated. */
  readonly definitions: unknown[];
}

/** Takes what a file or a request holds: one workflow, or a bundle of them. */
export function readDefinitions(value: unknown): Definitions {
  const isBundle = isRecord(value) && !("nodes" in value) && ("workflows" in value || "sessionId" in value);
  if (!isBundle) return { namespace: undefined, definitions: [value] };

  const problems = problemsWith(bundleSchema, value).map(
    ({ keys, message }): Problem => ({ path: formatPath(keys), message }),
  );
  const definitions: unknown[] = [];
  for (const [id, workflow] of Object.entries(isRecord(value.workflows) ? value.workflows : {})) {
    if (!isRecord(workflow)) continue;
    const { workflowId = id, ...rest } = workflow;
    if (workflowId !== id) {
      const message = `differs from the workflow's key, ${quote(id)}; make them the same, or leave it out`;
      problems.push({ path: formatPath(["workflows", id, "workflowId"]), message });
    }
    definitions.push({ workflowId, ...rest });
  }
  if (problems.length > 0) throw new InvalidWorkflowError(problems);
  return { namespace: value.sessionId as string | undefined, definitions };
}

import { unknownExecution } from "../../../sdk/model/errors.js";
import { type ExecutionSummary, SUMMARY_FIELDS } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { ExecutionDetail, ExecutionRow } from "../../store/executions.js";
import { toDateTime } from "./date-time.js";
import type { Services } from "./services.js";

type Deps = Pick<Services, "reads">;

export async function requireExecution({ reads }: Deps, id: string): Promise<ExecutionRow> {
  const execution = await reads.execution(id);
  if (!execution) throw unknownExecution(id);
  return execution;
}

/** The execution that stands for this one now: itself, or the last of those that continued it. */
export async function latestOf(deps: Deps, id: string): Promise<ExecutionRow> {
  let execution = await requireExecution(deps, id);
  while (execution.continuedAsId !== null) execution = await requireExecution(deps, execution.continuedAsId);
  return execution;
}

/** The `rootId` of this execution's children. */
export function rootOf({ id, firstId, rootId }: Pick<ExecutionDetail, "id" | "firstId" | "rootId">): string {
  return rootId ?? firstId ?? id;
}

export function summaryOf(row: ExecutionRow): ExecutionSummary {
  const summary: Record<string, unknown> = {};
  for (const field of SUMMARY_FIELDS) summary[field] = row[field];
  summary.held = row.held !== null;
  summary.error = toFailure(row.error);
  summary.createdAt = toDateTime(row.createdAt);
  summary.endedAt = toDateTime(row.endedAt);
  return summary as unknown as ExecutionSummary;
}

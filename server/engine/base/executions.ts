import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import { type ExecutionSummary, SUMMARY_FIELDS, type UndoSummary } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import { isUnfinished } from "../../../sdk/model/lifecycle.js";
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
  // One that has continued as new may have done so thousands of times.
  for (let steps = 0; execution.continuedAsId !== null; steps++) {
    const { continuedAsId } = execution;
    execution = await requireExecution(
      deps,
      (steps > 0 && (await deps.reads.latestId(continuedAsId))) || continuedAsId,
    );
  }
  return execution;
}

/** This execution and, latest first, those that it continues as a fork. */
export async function withOrigins({ reads }: Deps, execution: ExecutionDetail): Promise<ExecutionDetail[]> {
  const { firstId, originId } = execution;
  const origin = firstId !== null && originId !== null ? await reads.detail(originId) : undefined;
  return origin ? [execution, ...(await withOrigins({ reads }, origin))] : [execution];
}

/** The `rootId` of this execution's children. */
export function rootOf({ id, firstId, rootId }: Pick<ExecutionDetail, "id" | "firstId" | "rootId">): string {
  return rootId ?? firstId ?? id;
}

/** The columns in which an execution has what its workflow says of its end. */
export function endFlagsOf({
  undo,
  onEnd,
}: WorkflowDefinition): Pick<ExecutionDetail, "undoIsManual" | "owesOnEnd"> {
  return { undoIsManual: undo === "manual", owesOnEnd: onEnd !== undefined };
}

type UndoFields = Pick<ExecutionRow, "status" | "endedAt" | "undoStatus" | "undoCounts">;

function undoOf({ status, endedAt, undoStatus, undoCounts }: UndoFields): UndoSummary | null {
  if (undoStatus === null || undoStatus === "HANDED_OVER" || endedAt === null || status === "ABORTED")
    return null;
  const { total = 0, done = 0, failed = 0 } = undoCounts ?? {};
  return { status: undoStatus === "DEFERRED" ? "PENDING" : undoStatus, total, done, failed };
}

/** Whether its undo has begun on work that a fork would keep. Children that did not succeed are no such work. */
export function isUndone({ undoStatus, undoCounts }: UndoFields): boolean {
  return undoStatus === "RUNNING" || (undoCounts !== null && undoCounts.total > undoCounts.notNeeded);
}

export function undone(id: string): MillraceError {
  return new MillraceError(
    "UNDONE",
    `The undo of execution ${id} has begun, so none of its work can be kept. Restart it from the beginning.`,
  );
}

export function isPaused(execution: Pick<ExecutionRow, "paused" | "status" | "continuedAsId">): boolean {
  return execution.paused !== null && isUnfinished(execution);
}

/** The first execution of the line that this one belongs to. */
export function firstOf({ id, firstId }: Pick<ExecutionRow, "id" | "firstId">): string {
  return firstId ?? id;
}

export function summaryOf(row: ExecutionRow): ExecutionSummary {
  const summary: Record<string, unknown> = {};
  for (const field of SUMMARY_FIELDS) summary[field] = row[field as keyof ExecutionRow];
  summary.held = row.held !== null;
  summary.paused = isPaused(row);
  summary.tags ??= {};
  summary.undo = undoOf(row);
  summary.startAt = toDateTime(row.startAt);
  summary.error = toFailure(row.error);
  summary.createdAt = toDateTime(row.createdAt);
  summary.endedAt = toDateTime(row.endedAt);
  return summary as unknown as ExecutionSummary;
}

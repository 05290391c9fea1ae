import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionReport } from "../../../sdk/model/backend.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import { type AwaitRowDeps, awaitRow, unlessOutage } from "../base/await-row.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import { lastPosition } from "../journal/head.js";
import type { AutoResume } from "../recovery/auto-resume.js";
import { type BlockedByDeps, blockedBy } from "./blocked-by.js";
import { readNodeRuns } from "./nodes.js";
import { outputOf } from "./output.js";

export interface WatchDeps extends AwaitRowDeps, BlockedByDeps {
  readonly autoResume: Pick<AutoResume, "isExpectedFor">;
}

// Changes within this time reach a watcher of the whole execution as one.
const COALESCE_MS = 25;

/** Whether it has ended, no successor is about to appear, and its undo can make no more progress. */
export function isFinal(deps: WatchDeps, execution: ExecutionRow): boolean {
  return (
    execution.endedAt !== null &&
    execution.undoStatus !== "RUNNING" &&
    !deps.autoResume.isExpectedFor(execution)
  );
}

/** The execution's row now, and again whenever anything of it may have changed. */
export async function* changesTo(
  deps: WatchDeps,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionRow, void> {
  const watcher = deps.watchers.watch(id);
  try {
    while (!signal?.aborted) {
      const execution = await unlessOutage(requireExecution(deps, id));
      if (execution) yield execution;
      await watcher.next(signal);
    }
  } finally {
    deps.watchers.unwatch(id, watcher);
  }
}

export async function awaitEnd(
  deps: WatchDeps,
  id: string,
  signal?: AbortSignal,
  withResults = false,
): Promise<ExecutionReport> {
  const execution = await awaitRow(deps, id, (row) => isFinal(deps, row), signal);
  if (!withResults || execution.status !== "SUCCESS") return summaryOf(execution);
  const results = await unlessOutage(outputOf(deps, execution, undefined, { first: 1 }));
  return Object.assign(summaryOf(execution), { results });
}

export async function* watchExecution(
  deps: WatchDeps,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionSummary, void> {
  let shown = "";
  for await (const execution of changesTo(deps, id, signal)) {
    if (deps.autoResume.isExpectedFor(execution)) continue;
    const seen = await unlessOutage(Promise.all([readNodeRuns(deps, execution), blockedBy(deps, id)]));
    if (!seen) continue;
    const summary = summaryOf(execution);
    const state = JSON.stringify([
      summary.status,
      summary.continuedAsId,
      summary.undo,
      lastPosition(seen[0].heads),
      seen[1],
    ]);
    if (state === shown) continue;
    shown = state;
    yield summary;
    if (isFinal(deps, execution)) return;
    await sleep(COALESCE_MS);
  }
}

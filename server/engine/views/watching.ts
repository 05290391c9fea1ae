import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionReport, TreeOptions } from "../../../sdk/model/backend.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { listUnfinishedDescendants } from "../../store/descendants.js";
import type { ExecutionRow } from "../../store/executions.js";
import { type AwaitRowDeps, awaitRow, unlessOutage } from "../base/await-row.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import { readTreeWaits } from "../base/tree-waits.js";
import { WatcherGroup } from "../base/watchers.js";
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

/** The execution's row now, and again whenever anything of it, or of a descendant if asked, may have changed. */
export async function* changesTo(
  deps: WatchDeps,
  id: string,
  signal?: AbortSignal,
  { descendants }: TreeOptions = {},
): AsyncGenerator<ExecutionRow, void> {
  const watcher = new WatcherGroup(deps.watchers);
  try {
    watcher.keepOnly([id]);
    while (!signal?.aborted) {
      const execution = await unlessOutage(requireExecution(deps, id));
      const below = descendants && (await unlessOutage(listUnfinishedDescendants(deps.db, id)));
      // A new one may have started a child before it was watched.
      if (below && watcher.keepOnly([id, ...below])) watcher.notify();
      if (execution) yield execution;
      await watcher.next(signal);
    }
  } finally {
    watcher.keepOnly([]);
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
  options: TreeOptions = {},
): AsyncGenerator<ExecutionSummary, void> {
  let shown = "";
  for await (const execution of changesTo(deps, id, signal, options)) {
    if (deps.autoResume.isExpectedFor(execution)) continue;
    const seen = await unlessOutage(
      Promise.all([
        readNodeRuns(deps, execution),
        blockedBy(deps, id),
        options.descendants ? readTreeWaits(deps, id) : [],
      ]),
    );
    if (!seen) continue;
    const summary = summaryOf(execution);
    const state = JSON.stringify([
      summary.status,
      summary.continuedAsId,
      summary.undo,
      lastPosition(seen[0].heads),
      seen[1],
      seen[2].map((wait) => wait.id + wait.executionId),
    ]);
    if (state === shown) continue;
    shown = state;
    yield summary;
    if (isFinal(deps, execution)) return;
    await sleep(COALESCE_MS);
  }
}

import type { Snapshot } from "../../store/snapshots.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { parseHeads } from "../journal/head.js";
import { readNotes } from "../journal/read-rows.js";
import type { Mover } from "../moves/mover.js";
import { Run, type RunSetup } from "../run/run.js";

export interface RestoreDeps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
  readonly mover: Mover;
}

/** Reads a claimed execution, after moving it if this server lacks its graph. Returns undefined if it was let go instead. */
async function readRunnable(
  deps: RestoreDeps,
  id: string,
  serverId: string,
): Promise<[Snapshot, CompiledWorkflow] | undefined> {
  const { reads, catalog, mover } = deps;
  for (;;) {
    const snapshot = await reads.snapshot(id);
    if (snapshot?.owner !== serverId) return undefined;
    const workflow = await catalog.of(snapshot);
    if (workflow.isRunnable) return [snapshot, workflow];
    const state = await reads.moveState(id);
    if (state?.owner === serverId) await mover.resolve(state);
  }
}

/** Brings a claimed execution into memory. It reads each node's head and notes, and none of what is finished. */
export async function restoreRun(
  deps: RestoreDeps,
  setup: RunSetup,
  id: string,
  serverId: string,
): Promise<Run | undefined> {
  const { reads } = deps;
  const runnable = await readRunnable(deps, id, serverId);
  if (!runnable) return undefined;
  const [{ heads, pending, ...record }, workflow] = runnable;
  for (const { entries, ...row } of heads) if (entries !== null) reads.lastRows.keep(id, { ...row, entries });
  const run = new Run(setup, workflow, record, parseHeads(workflow.plan.nodes, heads));
  await Promise.all(
    run.runners
      .filter(({ head }) => head.notesFrom !== undefined && !head.end)
      .map((runner) => readNotes(reads.journal, id, runner.node.index, runner, runner.notes)),
  );
  run.inbox.receive({ inboxCount: record.inboxCount, cancelRequested: record.cancelRequested, pending });
  return run;
}

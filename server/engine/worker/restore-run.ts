import { familyOf } from "../../store/shared-values.js";
import type { Snapshot } from "../../store/snapshots.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { parseHeads } from "../journal/head.js";
import { readInputs } from "../journal/inputs.js";
import { readNotes } from "../journal/read-rows.js";
import type { Mover } from "../moves/mover.js";
import { Run, type RunSetup } from "../run/run.js";

export interface RestoreDeps extends Pick<Services, "reads" | "realTime"> {
  readonly catalog: Catalog;
  readonly mover: Mover;
}

const POSITIONS_PER_MS = 500;
const FIRST_MS = Date.UTC(2026, 0);

/**
 * A failover to a standby that was behind may have lost later positions. They are part of idempotency keys, and no key
 * may stand for two messages. So a restored run goes on from a position that grows with the time, faster than any journal.
 */
const positionAt = (time: number): number => (time - FIRST_MS) * POSITIONS_PER_MS;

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
  const last = parseHeads(workflow.plan.nodes, heads);
  for (const { entries, ...row } of heads)
    if (entries !== null) reads.lastRows.keep(record, { ...row, entries }, last[row.node]?.head ?? {});
  const { sent, parsed } = await readInputs(reads, record);
  reads.values.keep(familyOf(record), sent);
  const run = new Run(setup, workflow, record, parsed, last);
  if (workflow.hasSeveralMessages) run.journal.skipTo(positionAt(deps.realTime()));
  await Promise.all(
    run.runners
      .filter(({ head }) => head.notesFrom !== undefined && !head.end)
      .map(async (runner) => {
        await readNotes(reads, id, runner.node.index, runner, runner.notes);
        runner.restored();
      }),
  );
  const { inboxCount, cancelRequested, paused, graceUntil } = record;
  run.inbox.receive({ inboxCount, cancelRequested, isPaused: paused !== null, graceUntil, pending });
  return run;
}

import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { parseHeads } from "../journal/head.js";
import { readNotes } from "../journal/read-rows.js";
import { Run, type RunSetup } from "../run/run.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

/** Brings a claimed execution into memory. It reads each node's head and notes, and none of what is finished. */
export async function restoreRun({ reads, catalog }: Deps, setup: RunSetup, id: string): Promise<Run> {
  const snapshot = await reads.snapshot(id);
  if (!snapshot) throw new Error(`The execution ${id} was deleted while this server held it.`);
  const { heads, pending, ...record } = snapshot;
  const workflow = await catalog.compiled(record.definitionId);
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

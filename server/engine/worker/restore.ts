import type { Core } from "../core.js";
import { parseHeads } from "../journal/head.js";
import { readNotes } from "../journal/read-rows.js";
import type { RunHost } from "../run/host.js";
import { Run } from "../run/run.js";

/** Brings a claimed execution into memory, reading its nodes' heads and whatever they have pending. */
export async function restoreRun(core: Core, host: RunHost, id: string): Promise<Run> {
  const snapshot = await core.reads.snapshot(id);
  if (!snapshot) throw new Error(`The execution ${id} was deleted while this server held it.`);
  const { heads, pending, ...record } = snapshot;
  const program = await core.catalog.program(record.definitionId);
  for (const { entries, ...row } of heads)
    if (entries !== null) core.reads.tails.keep(id, { ...row, entries });
  const run = new Run(host, program, record, parseHeads(program.plan.nodes, heads));
  await Promise.all(
    run.runners
      .filter(({ head }) => head.notesFrom !== undefined && !head.end)
      .map((runner) => readNotes(core.reads.journal, id, runner.node.index, runner, runner.notes)),
  );
  run.mailbox.receive({ mail: record.mail, cancelRequested: record.cancelRequested, pending });
  return run;
}

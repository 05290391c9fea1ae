import type { Core } from "../core.js";
import { parseEntries } from "../journal/entries.js";
import { parseHeads } from "../journal/head.js";
import { readRows } from "../journal/read-rows.js";
import type { RunHost } from "../run/host.js";
import type { NodeRunner } from "../run/node-runner.js";
import { Run } from "../run/run.js";

async function restoreNotes(core: Core, runner: NodeRunner): Promise<void> {
  const { notesFrom, end } = runner.head;
  if (notesFrom === undefined || end) return;
  const filter = { after: notesFrom - 1, notes: true };
  for await (const row of readRows(core.reads, runner.run.id, [runner.node.index], filter.after)) {
    for (const entry of parseEntries(row, filter)) if (entry.kind === "note") runner.notes.restore(entry);
    if (row.position === runner.position) return;
  }
}

/** Brings a claimed execution into memory, reading its nodes' heads and whatever they have pending. */
export async function restoreRun(core: Core, host: RunHost, id: string): Promise<Run> {
  const snapshot = await core.reads.snapshot(id);
  if (!snapshot) throw new Error(`The execution ${id} was deleted while this server held it.`);
  const { heads, pending, ...record } = snapshot;
  const program = await core.catalog.program(record.definitionId);
  for (const { entries, ...row } of heads)
    if (entries !== null) core.reads.tails.keep(id, { ...row, entries });
  const run = new Run(host, program, record, parseHeads(program.plan.nodes, heads));
  await Promise.all(run.runners.map((runner) => restoreNotes(core, runner)));
  run.mailbox.receive({ mail: record.mail, cancelRequested: record.cancelRequested, pending });
  return run;
}

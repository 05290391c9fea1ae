import type { Committed } from "../../store/commit.js";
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
export async function restoreRun(
  core: Core,
  host: RunHost,
  { id, definitionId }: Committed["claimed"][number],
): Promise<Run> {
  const program = await core.catalog.program(definitionId);
  const { nodes } = program.plan;
  const [record, heads, inbox] = await Promise.all([
    core.reads.withInput(id),
    core.reads.heads({ executionId: id, nodeCount: nodes.length, withEntries: true }),
    core.reads.inbox({ id, after: 0 }),
  ]);
  if (!record) throw new Error(`The execution ${id} was deleted while this server held it.`);
  for (const { entries, ...row } of heads)
    if (entries !== null) core.reads.tails.keep(id, { ...row, entries });
  const run = new Run(host, program, record, parseHeads(nodes, heads));
  await Promise.all(run.runners.map((runner) => restoreNotes(core, runner)));
  run.mailbox.receive(inbox);
  return run;
}

import type { JournalPage, JournalRange, StoredRow } from "../../store/journal.js";
import { type Entry, type EntryFilter, parseEntries } from "./entries.js";
import type { NodeHead } from "./head.js";
import type { Notes } from "./notes.js";

export type ReadJournal = (range: JournalRange) => Promise<JournalPage>;

const PAGE_ROWS = 128;
const FIRST_PAGE_BYTES = 64 * 1024;
const LARGEST_PAGE_BYTES = 1024 * 1024;

/** These nodes' rows that end after a position, in order, read a page at a time as they are pulled. */
export async function* readRows(
  read: ReadJournal,
  executionId: string,
  nodes: readonly number[],
  after: number,
): AsyncGenerator<StoredRow, void> {
  let range = { executionId, nodes, after, maxRows: PAGE_ROWS, maxBytes: FIRST_PAGE_BYTES };
  for (;;) {
    const { rows, truncated } = await read(range);
    yield* rows;
    const last = rows.at(-1);
    if (!truncated || !last) return;
    range = { ...range, after: last.position, maxBytes: Math.min(range.maxBytes * 2, LARGEST_PAGE_BYTES) };
  }
}

/** The entries of some nodes that pass a filter, in order. */
export async function* readEntries(
  read: ReadJournal,
  executionId: string,
  nodes: readonly number[],
  filter: EntryFilter,
): AsyncGenerator<Entry, void> {
  for await (const row of readRows(read, executionId, nodes, filter.after)) yield* parseEntries(row, filter);
}

/** Fills `notes` with those that held when the node's last row was written. */
export async function readNotes(
  read: ReadJournal,
  executionId: string,
  node: number,
  { head, position }: NodeHead,
  notes: Notes,
): Promise<void> {
  if (head.notesFrom === undefined) return;
  const filter = { after: head.notesFrom - 1, notes: true };
  for await (const row of readRows(read, executionId, [node], filter.after)) {
    for (const entry of parseEntries(row, filter)) if (entry.kind === "note") notes.restore(entry);
    if (row.position === position) return;
  }
}

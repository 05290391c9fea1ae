import { type Plan, type PlanNode, SPLIT_PORT } from "../../../sdk/format/plan.js";
import type { Emission } from "../../nodes/message.js";
import type { JournalRange } from "../../store/journal.js";
import type { PayloadReads, Reads } from "../base/reads.js";
import type { DeliveryNote } from "./delivery-state.js";
import { type Entry, type EntryFilter, parseEntries, type ReadRow, wantedReferences } from "./entries.js";
import type { NodeHead } from "./head.js";
import { parseHeads } from "./head.js";
import type { Notes } from "./notes.js";
import { readResolver, resolveText, type StoredPayload } from "./references.js";

const PAGE_ROWS = 128;
const FIRST_PAGE_BYTES = 64 * 1024;
const LARGEST_PAGE_BYTES = 1024 * 1024;

/** A page of rows, with the shared values that the entries which pass a filter refer to. */
export async function readPage(
  reads: PayloadReads,
  range: JournalRange,
  filter: EntryFilter,
): Promise<{ rows: ReadRow[]; truncated: boolean }> {
  const { rows, truncated } = await reads.journal(range);
  const familyId = rows.find((row) => row.familyId !== null)?.familyId;
  const references: StoredPayload[] = [];
  let bytes = 0;
  for (const row of rows) {
    const wanted = row.familyId === null ? [] : wantedReferences(row, filter);
    for (const reference of wanted) references.push(reference);
    bytes += row.entries.length + (wanted.length > 0 ? Number(row.sharedBytes) : 0);
  }
  const resolve = await reads.load(bytes, async () =>
    familyId ? readResolver(reads, familyId, references) : resolveText,
  );
  return { rows: rows.map((row) => ({ resolve, ...row })), truncated };
}

/** These nodes' rows that end after the filter's position, in order, read a page at a time as they are pulled. */
export async function* readRows(
  reads: PayloadReads,
  executionId: string,
  nodes: readonly number[],
  filter: EntryFilter,
): AsyncGenerator<ReadRow, void> {
  let range = { executionId, nodes, after: filter.after, maxRows: PAGE_ROWS, maxBytes: FIRST_PAGE_BYTES };
  for (;;) {
    const { rows, truncated } = await readPage(reads, range, filter);
    yield* rows;
    const last = rows.at(-1);
    if (!truncated || !last) return;
    range = { ...range, after: last.position, maxBytes: Math.min(range.maxBytes * 2, LARGEST_PAGE_BYTES) };
  }
}

/** The entries of some nodes that pass a filter, in order. */
export async function* readEntries(
  reads: PayloadReads,
  executionId: string,
  nodes: readonly number[],
  filter: EntryFilter,
): AsyncGenerator<Entry, void> {
  for await (const row of readRows(reads, executionId, nodes, filter)) yield* parseEntries(row, filter);
}

/** Fills `notes` with those that held when the node's last row was written. */
export async function readNotes(
  reads: PayloadReads,
  executionId: string,
  node: number,
  { head, position }: NodeHead,
  notes: Notes,
): Promise<void> {
  if (head.notesFrom === undefined) return;
  const filter = { after: head.notesFrom - 1, notes: true };
  for await (const row of readRows(reads, executionId, [node], filter)) {
    for (const entry of parseEntries(row, filter)) if (entry.kind === "note") notes.restore(entry);
    notes.writtenBytes += row.entries.length + row.head.length;
    if (row.position === position) return;
  }
}

/** The value of the note at a position, even if it has been withdrawn. */
export async function readNoteAt(
  reads: PayloadReads,
  executionId: string,
  node: number,
  position: number,
): Promise<unknown> {
  const filter = { after: position - 1, notes: true };
  const range = { executionId, nodes: [node], after: filter.after, maxRows: 1, maxBytes: LARGEST_PAGE_BYTES };
  const [entry] = (await readPage(reads, range, filter)).rows.flatMap((row) => parseEntries(row, filter));
  if (entry?.kind !== "note") throw new Error(`The journal lacks the entry at ${position}.`);
  return entry.value;
}

/** The head of each of an execution's nodes, by node index. */
export async function readNodeHeads(
  { heads }: Pick<Reads, "heads">,
  executionId: string,
  { nodes }: Plan,
): Promise<NodeHead[]> {
  return parseHeads(nodes, await heads({ executionId, nodeCount: nodes.length }));
}

export const isVisiblePort = (port: string): boolean => port !== SPLIT_PORT;

/** What these nodes emitted after a position, in order. */
export async function* readOutput(
  reads: PayloadReads,
  executionId: string,
  nodes: readonly PlanNode[],
  after: number,
): AsyncGenerator<Emission & { position: number }, void> {
  const filter = { after, ports: isVisiblePort };
  const indexes = nodes.map((node) => node.index);
  for await (const row of readRows(reads, executionId, indexes, filter)) {
    for (const entry of parseEntries(row, filter)) if (entry.kind === "message") yield entry;
  }
}

/** The output that the notes between two journal positions hold for the deliveries between two others, in order. */
export async function readStoredOutput(
  reads: PayloadReads,
  executionId: string,
  node: number,
  [first, last]: readonly [number, number],
  [from, through]: readonly [number, number],
): Promise<Emission[]> {
  const outputs = new Map<number, readonly Emission[]>();
  for await (const entry of readEntries(reads, executionId, [node], { after: from - 1, notes: true })) {
    if (entry.kind !== "note") continue;
    const [position, output] = [Number(entry.key), (entry.value as DeliveryNote | undefined)?.output];
    if (output && position >= first && position <= last) outputs.set(position, output);
    if (entry.position >= through) break;
  }
  return [...outputs].sort(([a], [b]) => a - b).flatMap(([, output]) => output);
}

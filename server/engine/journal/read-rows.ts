import type { StoredRow } from "../../store/journal.js";
import type { Reads } from "../reads.js";

const PAGE_ROWS = 128;
const FIRST_PAGE_BYTES = 64 * 1024;
const LARGEST_PAGE_BYTES = 1024 * 1024;

/** These nodes' rows that end after a position, in order, read a page at a time as they are pulled. */
export async function* readRows(
  reads: Reads,
  executionId: string,
  nodes: readonly number[],
  after: number,
): AsyncGenerator<StoredRow, void> {
  let range = { executionId, nodes, after, maxRows: PAGE_ROWS, maxBytes: FIRST_PAGE_BYTES };
  for (;;) {
    const { rows, truncated } = await reads.journal(range);
    yield* rows;
    const last = rows.at(-1);
    if (!truncated || !last) return;
    range = { ...range, after: last.position, maxBytes: Math.min(range.maxBytes * 2, LARGEST_PAGE_BYTES) };
  }
}

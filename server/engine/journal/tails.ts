import { LRUCache } from "lru-cache";
import { type JournalPage, type JournalRange, SHORT_ROW_BYTES, type StoredRow } from "../../store/journal.js";
import type { Head } from "./head.js";

const KEPT_ROWS = 2000;

/**
 * Nodes' last rows, where they are short and have just been written or read. A row never changes, so this is never
 * stale. It is what an execution that has just woken, or whose result is asked for, is about to read.
 */
export class Tails {
  readonly #rows = new LRUCache<string, StoredRow>({ max: KEPT_ROWS });

  keep(executionId: string, row: StoredRow): void {
    if (row.entries.length <= SHORT_ROW_BYTES) this.#rows.set(`${executionId} ${row.node}`, row);
  }

  /** The page, if the next row of the range is one that is kept. */
  read({ executionId, nodes, after }: JournalRange): JournalPage | undefined {
    const row = nodes.length === 1 ? this.#rows.get(`${executionId} ${nodes[0]}`) : undefined;
    if (!row || row.position <= after) return undefined;
    const { previous = 0, end }: Head = JSON.parse(row.head);
    return previous <= after ? { rows: [row], truncated: end === undefined } : undefined;
  }
}

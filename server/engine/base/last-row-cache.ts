import { LRUCache } from "lru-cache";
import type { JournalPage, JournalRange, StoredRow } from "../../store/journal.js";

const KEPT = { max: 2000, maxSize: 8 * 1024 * 1024 };

/**
 * Nodes' last rows, where they have just been written or read. A row never changes, so this is never
 * stale. It is what an execution that has just woken, or whose result is asked for, is about to read.
 */
export class LastRowCache {
  readonly #rows = new LRUCache<string, StoredRow>(KEPT);

  keep(executionId: string, row: StoredRow): void {
    this.#rows.set(`${executionId} ${row.node}`, row, { size: row.entries.length + row.head.length });
  }

  clear(): void {
    this.#rows.clear();
  }

  /** The page, if the next row of the range is one that is kept. */
  read({ executionId, nodes, after }: JournalRange): JournalPage | undefined {
    const row = nodes.length === 1 ? this.#rows.get(`${executionId} ${nodes[0]}`) : undefined;
    if (!row || row.position <= after) return undefined;
    const { previous = 0, end }: { previous?: number; end?: object } = JSON.parse(row.head);
    return previous <= after ? { rows: [row], truncated: end === undefined } : undefined;
  }
}

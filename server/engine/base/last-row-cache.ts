import { LRUCache } from "lru-cache";
import type { ExecutionRow } from "../../store/executions.js";
import type { JournalPage, JournalRange, JournalRow, StoredRow } from "../../store/journal.js";
import { familyOf } from "../../store/shared-values.js";

/** From a row's head: the position of its node's row before it, and the node's end marker. */
interface Place {
  readonly previous?: number;
  readonly end?: object;
}

const KEPT = { max: 2000, maxSize: 8 * 1024 * 1024 };

/**
 * Nodes' last rows, where they have just been written or read. A row never changes, so this is never
 * stale. It is what an execution that has just woken, or whose result is asked for, is about to read.
 */
export class LastRowCache {
  readonly #rows = new LRUCache<string, { readonly row: StoredRow } & Place>(KEPT);

  keep(
    execution: Pick<ExecutionRow, "id" | "familyId">,
    written: Omit<JournalRow, "executionId">,
    { previous, end }: Place,
  ): void {
    const { node, position, head, entries, sharedBytes } = written;
    const familyId = sharedBytes === null ? null : familyOf(execution);
    const row = { node, position, head, entries, sharedBytes, familyId };
    this.#rows.set(`${execution.id} ${node}`, { row, previous, end }, { size: entries.length + head.length });
  }

  clear(): void {
    this.#rows.clear();
  }

  /** The page, if the next row of the range is one that is kept. */
  read({ executionId, nodes, after }: JournalRange): JournalPage | undefined {
    const kept = nodes.length === 1 ? this.#rows.get(`${executionId} ${nodes[0]}`) : undefined;
    if (!kept || kept.row.position <= after) return undefined;
    const { row, previous = 0, end } = kept;
    return previous <= after ? { rows: [row], truncated: end === undefined } : undefined;
  }
}

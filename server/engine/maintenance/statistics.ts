import type { Database } from "../../store/database.js";
import { analyze, type GrowingTable, readTableSizes } from "../../store/statistics.js";

const GROWTH = 4;
const SMALLEST_PAGES = 4;

/**
 * Analyzes a table each time that it has grown fourfold. A plan made for an empty table is ruinous on a full one,
 * autovacuum takes a minute to notice, and the embedded database has none.
 */
export function statisticsKeeper(db: Database): () => Promise<void> {
  // Remembered here, because PostgreSQL skips ANALYZE without an error if the user does not own the table.
  const triedAt = new Map<GrowingTable, number>();
  return async () => {
    for (const { name, pages, knownPages } of await readTableSizes(db)) {
      if (pages < GROWTH * Math.max(knownPages, triedAt.get(name) ?? 0, SMALLEST_PAGES)) continue;
      triedAt.set(name, pages);
      await analyze(db, name);
    }
  };
}

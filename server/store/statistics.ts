import { sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";

/** The columns that statements choose an index by. The others are large, and slow to analyze. */
const PLANNED_BY = {
  executions:
    "id, namespace, workflow_id, status, ended_at, owner, wake_at, slot_queue, parent_id, origin_id, family_id, cancel_requested, needs_cleanup, awaits_fork_copy, wake_now",
  journal: "execution_id, node",
  journal_links: "execution_id, source_id",
  shared_values: "family_id, id",
  waits: "execution_id, open",
  inbox: "execution_id, taken",
  commands: "execution_id",
} as const;

export type GrowingTable = keyof typeof PLANNED_BY;

export interface TableSize {
  readonly name: GrowingTable;
  readonly pages: number;
  /** When it was last analyzed. */
  readonly knownPages: number;
}

const selectSizes = statement<object, TableSize>(sql`
  select relname as name, pg_relation_size(oid) / 8192 as pages, relpages as "knownPages" from pg_class
  where oid in (${sql.raw(
    Object.keys(PLANNED_BY)
      .map((name) => `'millrace.${name}'::regclass`)
      .join(", "),
  )})`);

export function readTableSizes(db: Database): Promise<TableSize[]> {
  return selectSizes(db, {});
}

/** Also makes every connection plan its prepared statements on this table anew. */
export async function analyze(db: Database, table: GrowingTable): Promise<void> {
  await db.execute(sql.raw(`analyze (skip_locked) millrace.${table} (${PLANNED_BY[table]})`));
}

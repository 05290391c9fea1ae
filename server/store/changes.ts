import { and, type SQL, sql } from "drizzle-orm";
import type { Database } from "./database.js";
import { isPaused } from "./lifecycle.js";
import { executions } from "./schema.js";
import { matching, type Search } from "./search.js";

type Row = typeof executions.$inferSelect;
const { id, status, version, held, undoStatus, changedAt } = executions;

export const CHANGES_PER_READ = 500;

export type ChangedRow = ChangeMark &
  Pick<Row, "status" | "version" | "held" | "undoStatus"> & { readonly paused: boolean };

/** A place in the order of changes, in microseconds on the database's clock. */
export interface ChangeMark {
  readonly at: number;
  readonly id: string;
}

const microseconds = (time: SQL | typeof changedAt): SQL<number> =>
  sql`(extract(epoch from ${time}) * 1e6)::bigint`.mapWith(Number);

export async function databaseTime(db: Database): Promise<number> {
  const [row] = await db.select({ now: microseconds(sql`now()`) }).from(sql`(select) as nothing`);
  return row?.now ?? 0;
}

/** The executions whose row changed after the mark, in order of change. */
export function listChanged(db: Database, search: Search, after: ChangeMark): Promise<ChangedRow[]> {
  const time = sql`'epoch'::timestamptz + ${after.at}::bigint * interval '1 microsecond'`;
  return db
    .select({
      ...{ id, status, version, held, undoStatus },
      paused: sql<boolean>`${isPaused}`,
      at: microseconds(changedAt),
    })
    .from(executions)
    .where(
      and(sql`${changedAt} >= ${time} and (${changedAt} > ${time} or ${id} > ${after.id})`, matching(search)),
    )
    .orderBy(changedAt, id)
    .limit(CHANGES_PER_READ);
}

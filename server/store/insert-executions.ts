import { getTableColumns, sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { recordset } from "./recordset.js";
import { executions } from "./schema.js";

const { changedAt, ...columns } = getTableColumns(executions);
const { inboxCount, cancelRequested, continuedAsId, ...inserted } = columns;
const KEYS = Object.keys(inserted) as (keyof typeof inserted)[];

export const newExecutions = recordset("fresh", executions, KEYS);

/** It has the columns that are not inserted too, since V8 is slow to add a field to a copy. */
export type NewExecution = Omit<typeof executions.$inferSelect, "changedAt">;

const DEFAULTS = Object.fromEntries(
  Object.entries(columns).map(([key, column]) => [key, column.default ?? null]),
) as NewExecution;

/** A row in which every other column has its default, or null. */
export function newExecution(values: typeof executions.$inferInsert): NewExecution {
  return { ...DEFAULTS, ...values };
}

export const insertNew = sql`insert into ${executions} (${newExecutions.columns}) select * from ${newExecutions.rows}`;

export const unlessKeyIsUsed = sql`
  on conflict (namespace, workflow_id, idempotency_key) where idempotency_key is not null do nothing`;

const insert = statement<{ fresh: string }, { id: string }>(
  sql`${insertNew} ${unlessKeyIsUsed} returning id`,
);

/** Returns the ids that were inserted: all but those whose idempotency key was already used. */
export async function insertExecutions(db: Database, rows: readonly NewExecution[]): Promise<Set<string>> {
  const created = await insert(db, { fresh: newExecutions.encode(rows) });
  return new Set(created.map((row) => row.id));
}

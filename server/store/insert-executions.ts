import { sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions } from "./schema.js";

export const newExecutions = recordset("fresh", executions, [
  "id",
  "definitionId",
  "namespace",
  "workflowId",
  "version",
  "status",
  "priority",
  "input",
  "parsedInput",
  "inputOmitted",
  "metadata",
  "idempotencyKey",
  "startedBy",
  "tokenSubject",
  "error",
  "createdAt",
  "endedAt",
  "deadlineAt",
  "owner",
  "wakeAt",
  "unsettled",
  "queuedFor",
  "concurrencyKey",
  "concurrencyLimit",
  "inheritsSlot",
  "ancestorIds",
  "parentId",
  "depth",
  "originId",
  "firstId",
  "fork",
  "inherited",
  "epochs",
  "stalls",
]);

export type NewExecution = RowOf<typeof newExecutions>;

export const insertNew = sql`insert into ${executions} (${newExecutions.columns}) select * from ${newExecutions.rows}`;

export const unlessKeyIsUsed = sql`
  on conflict (namespace, workflow_id, idempotency_key) where idempotency_key is not null do nothing`;

const insert = statement<{ fresh: string }, { id: string }>(
  sql`${insertNew} ${unlessKeyIsUsed} returning id`,
);

/** Gives the ids that were inserted: all but those whose idempotency key was used. */
export async function insertExecutions(db: Database, rows: readonly NewExecution[]): Promise<Set<string>> {
  const inserted = await insert(db, { fresh: newExecutions.encode(rows) });
  return new Set(inserted.map((row) => row.id));
}

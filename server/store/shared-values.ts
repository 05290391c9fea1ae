import { type SQL, sql } from "drizzle-orm";
import { type Database, FIRST_ID, param, statement } from "./database.js";
import { executions, sharedValues } from "./schema.js";

export type ValueRow = typeof sharedValues.$inferSelect;
export type ValueKey = Pick<ValueRow, "familyId" | "id">;

/** The id of the input of a family's first execution. It has no row for as long as that execution is stored. */
export const INPUT_ID = FIRST_ID;

/** What stands in a column or journal line for that input. */
export const INPUT_REFERENCE = "@";

export function familyOf({ id, familyId }: { id: string; familyId: string | null }): string {
  return familyId ?? id;
}

/** The same in SQL, for the execution with this id. */
export function familyOfExecution(id: SQL): SQL {
  return sql`(select coalesce(family_id, id) from ${executions} where id = ${id})`;
}

const selectChains = statement<Record<"familyIds" | "ids", string[]>, ValueRow>(sql`
  with recursive wanted (family_id, id) as (
    select * from unnest(${param("familyIds")}::uuid[], ${param("ids")}::uuid[])
    union
    select v.family_id, v.base_id from wanted join ${sharedValues} v using (family_id, id) where v.base_id is not null)
  select family_id as "familyId", id, v.base_id as "baseId", coalesce(v.content, (
    select input from ${executions} e where e.id = wanted.family_id and wanted.id = ${sql.raw(`'${INPUT_ID}'`)})) as content
  from wanted left join ${sharedValues} v using (family_id, id)`);

/** These values' rows and those of all their bases, as far as they are stored. */
export async function readValueRows(db: Database, keys: readonly ValueKey[]): Promise<ValueRow[]> {
  const rows = await selectChains(db, {
    familyIds: keys.map((key) => key.familyId),
    ids: keys.map((key) => key.id),
  });
  return rows.filter((row) => row.content !== null);
}

const LOCKS = {
  add: statement(sql`select pg_advisory_xact_lock_shared(hashtext('millrace shared data'))`),
  delete: statement(sql`select pg_advisory_xact_lock(hashtext('millrace shared data'))`),
};

/** Until the transaction ends, so that nothing is deleted while a new fork comes to depend on it. */
export async function lockSharedData(tx: Database, purpose: keyof typeof LOCKS): Promise<void> {
  await LOCKS[purpose](tx, {});
}

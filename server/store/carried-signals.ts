import { and, eq, getTableColumns, gt, inArray, lte, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, keptSignals, keys } from "./schema.js";

// Signals that reach an execution from before it existed: kept for its key, or left by the one that it continues.

const EXPIRED_BATCH = 250;

export type KeptSignal = typeof keptSignals.$inferSelect;
const { content, ...keptColumns } = getTableColumns(keptSignals);

export async function insertKeptSignal(tx: Database, signal: KeptSignal): Promise<void> {
  await tx.insert(keptSignals).values(signal);
}

/** Those that have not expired, without their content. */
export function listKeptSignals(
  db: Database,
  keyId: string,
  now: number,
): Promise<(Omit<KeptSignal, "content"> & { bytes: number })[]> {
  return db
    .select({ ...keptColumns, bytes: sql<number>`octet_length(${content})` })
    .from(keptSignals)
    .where(and(eq(keptSignals.keyId, keyId), gt(keptSignals.expiresAt, now)));
}

/** Deletes and returns those of a locked key that have not expired, oldest first. */
export async function takeKeptSignals(tx: Database, keyId: string, now: number): Promise<KeptSignal[]> {
  const taken = await tx
    .delete(keptSignals)
    .where(and(eq(keptSignals.keyId, keyId), gt(keptSignals.expiresAt, now)))
    .returning();
  return taken.sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** The keys of a batch of expired signals. */
export async function listKeysWithExpired(db: Database, now: number): Promise<string[]> {
  const rows = await db
    .select({ keyId: keptSignals.keyId })
    .from(keptSignals)
    .where(lte(keptSignals.expiresAt, now))
    .limit(EXPIRED_BATCH);
  return rows.map(({ keyId }) => keyId);
}

/** Deletes the expired signals of locked keys, and those of the keys that then have no use. */
export async function deleteExpiredSignals(
  tx: Database,
  keyIds: string[],
  now: number,
): Promise<Omit<KeptSignal, "content">[]> {
  const expired = await tx
    .delete(keptSignals)
    .where(and(inArray(keptSignals.keyId, keyIds), lte(keptSignals.expiresAt, now)))
    .returning(keptColumns);
  await deleteUnusedKeys(tx, keyIds);
  return expired;
}

/** For locked keys. */
export async function deleteUnusedKeys(tx: Database, keyIds: string[]): Promise<void> {
  await tx.delete(keys).where(sql`${inArray(keys.id, keyIds)} and execution_id is null and earlier_id is null
    and not exists (select from ${keptSignals} where key_id = ${keys}.id)`);
}

export type LeftSignal = typeof inbox.$inferSelect;

/** An execution's early signals that no wait took, and the others that it was sent after a time. */
export function listLeftSignals(db: Database, executionId: string, sentAfter: number): Promise<LeftSignal[]> {
  return db
    .select()
    .from(inbox)
    .where(sql`execution_id = ${executionId} and kind = 'signal'
      and case when taken then sent_at > ${sentAfter} else subject_id is null end`)
    .orderBy(inbox.number);
}

const carried = recordset("carried", inbox, [
  "executionId",
  "number",
  "node",
  "name",
  "anyNode",
  "content",
  "idempotencyKey",
  "seriesKey",
  "sentAt",
  "expiresAt",
  "keepMs",
  "taken",
]);
export type CarriedRow = RowOf<typeof carried>;

const passed = recordset("passed", inbox, ["executionId", "number"]);

const insert = statement<{ executionId: string; carried: string; passed: string }>(sql`
  with counted as (
    update ${executions} e set inbox_count = inbox_count + added.count, pending_bytes = pending_bytes + added.bytes
    from (select count(*), coalesce(sum(octet_length(content)), 0) as bytes from ${carried.rows}) added
    where id = ${param("executionId")} returning e.inbox_count - added.count as before
  ), marked as (
    update ${inbox} i set passed_on = true from ${passed.rows} where (i.execution_id, i.number) = (passed.execution_id, passed.number))
  insert into ${inbox} (kind, ${carried.columns})
  select 'signal', ${carried.selecting({ number: sql`before + number` })} from ${carried.rows}, counted`);

/** Adds rows, numbered from 1, to the inbox of an execution that has yet to run. `from` are the rows that they copy. */
export async function insertCarriedSignals(
  tx: Database,
  rows: readonly CarriedRow[],
  from: readonly RowOf<typeof passed>[] = [],
): Promise<void> {
  const executionId = rows[0]?.executionId;
  if (executionId)
    await insert(tx, { executionId, carried: carried.encode(rows), passed: passed.encode(from) });
}

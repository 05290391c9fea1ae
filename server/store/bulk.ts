import { and, desc, eq, getTableColumns, gt, isNotNull, isNull, lt, type SQL, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { type RowOf, recordset } from "./recordset.js";
import { bulkItems, bulkOperations, executions, servers } from "./schema.js";

export type BulkRow = typeof bulkOperations.$inferSelect;

const { id, dueAt, total } = getTableColumns(bulkOperations);

export async function insertBulk(db: Database, row: typeof bulkOperations.$inferInsert): Promise<void> {
  await db.insert(bulkOperations).values(row);
}

const addItems = statement<{ id: string; ids: readonly string[] }>(sql`
  insert into ${bulkItems} (operation_id, execution_id) select ${param("id")}, unnest(${param("ids")}::uuid[]) on conflict do nothing`);

export async function addBulkItems(db: Database, id: string, ids: readonly string[]): Promise<void> {
  if (ids.length > 0) await addItems(db, { id, ids });
}

export async function updateBulk(
  db: Database,
  operationId: string,
  changes: Partial<BulkRow>,
): Promise<void> {
  await db.update(bulkOperations).set(changes).where(eq(id, operationId));
}

export async function readBulk(db: Database, operationId: string): Promise<BulkRow | undefined> {
  return (
    await db
      .select()
      .from(bulkOperations)
      .where(and(eq(id, operationId), isNotNull(total)))
  )[0];
}

/** Newest first. */
export function listBulks(db: Database, limit: number, before?: string): Promise<BulkRow[]> {
  return db
    .select()
    .from(bulkOperations)
    .where(and(isNotNull(total), before === undefined ? undefined : lt(id, before)))
    .orderBy(desc(id))
    .limit(limit);
}

export const isBulkUnowned: SQL = sql`not exists (select from ${servers} where ${servers}.id = owner)`;

export interface BulkClaim {
  readonly serverId: string;
  readonly now: number;
  /** It takes upgrades only within these namespaces, whose code it has. Null for any. */
  readonly upgradesIn: readonly string[] | null;
}

/** Claims the operations that have a batch due. A server holds none between its claims. */
export function claimBulks(db: Database, { serverId, now, upgradesIn }: BulkClaim): Promise<BulkRow[]> {
  const canRun = upgradesIn && sql`(command <> 'upgradeAll' or namespaces && ${param("upgradesIn")}::text[])`;
  return db
    .update(bulkOperations)
    .set({ owner: serverId })
    .where(sql`id = any(array(
      select id from ${bulkOperations}
      where due_at <= ${now} and (owner = ${serverId} or ${isBulkUnowned}) and ${canRun ?? sql`true`}
      order by due_at limit 8 for no key update skip locked))`)
    .returning()
    .execute({ upgradesIn });
}

const pendingOf = (operationId: string): SQL | undefined =>
  and(eq(bulkItems.operationId, operationId), isNotNull(bulkItems.postponed));

/** Oldest first, and those that were put off last. */
export async function listPendingItems(db: Database, operationId: string, limit: number): Promise<string[]> {
  const rows = await db
    .select({ id: bulkItems.executionId })
    .from(bulkItems)
    .where(pendingOf(operationId))
    .orderBy(bulkItems.postponed, bulkItems.executionId)
    .limit(limit);
  return rows.map((row) => row.id);
}

/** Whether an operation has yet to deal with this execution, or with one that continues it. */
export async function isLinePending(db: Database, operationId: string, firstId: string): Promise<boolean> {
  const isInLine = sql`execution_id = any(${firstId}::uuid || array(select id from ${executions} where first_id = ${firstId}))`;
  return (await db.$count(bulkItems, and(pendingOf(operationId), isInLine))) > 0;
}

const items = recordset("items", bulkItems, ["executionId", "refusal"]);

export interface BulkProgress {
  readonly id: string;
  readonly done: readonly string[];
  readonly skipped: readonly string[];
  readonly postponed: readonly string[];
  readonly refused: readonly RowOf<typeof items>[];
  readonly dueAt: number;
  readonly now: number;
}

const pendingIn = (list: string): SQL => sql`execution_id = any(${param(list)}::uuid[])
  and (operation_id::text = ${param("id")}::text and postponed is not null) is true`;

// Only what this statement changes is counted, so a batch that two servers have run counts once.
const record = statement<Omit<BulkProgress, "refused"> & { items: string; refusedIds: string[] }>(sql`
  with done as (delete from ${bulkItems} where ${pendingIn("done")} returning 1),
  skipped as (delete from ${bulkItems} where ${pendingIn("skipped")} returning 1),
  postponed as (update ${bulkItems} set postponed = postponed + 1 where ${pendingIn("postponed")}),
  refused as (
    update ${bulkItems} i set postponed = null, refusal = (select refusal from ${items.rows} where execution_id = i.execution_id)
    where ${pendingIn("refusedIds")} returning 1),
  counts as (select (select count(*) from done) as done, (select count(*) from skipped) as skipped, (select count(*) from refused) as refused)
  update ${bulkOperations} b
  set done = b.done + counts.done, skipped = b.skipped + counts.skipped, refused = b.refused + counts.refused, owner = null,
    (due_at, ended_at) = (
      select case when goes_on then ${param("dueAt")}::double precision end,
        case when not goes_on then coalesce(b.ended_at, ${param("now")}::double precision) end
      from (select b.due_at is not null
        and b.done + b.skipped + b.refused + counts.done + counts.skipped + counts.refused < b.total as goes_on) state)
  from counts where b.id = ${param("id")}::text::uuid`);

/** Records a batch and lets the operation go. It ends with its last execution. */
export async function recordBulkProgress(
  db: Database,
  { refused, ...progress }: BulkProgress,
): Promise<void> {
  await record(db, {
    ...progress,
    items: items.encode(refused),
    refusedIds: refused.map(({ executionId }) => executionId),
  });
}

/** Returns whether it was running. */
export async function stopBulk(db: Database, operationId: string, now: number): Promise<boolean> {
  const stopped = await db
    .update(bulkOperations)
    .set({ dueAt: null, endedAt: now })
    .where(and(eq(id, operationId), isNotNull(dueAt)))
    .returning({ id });
  return stopped.length > 0;
}

export function listBulkRefusals(
  db: Database,
  operationId: string,
  limit: number,
  after?: string,
): Promise<RowOf<typeof items>[]> {
  const { executionId, refusal, postponed } = bulkItems;
  const isLater = after === undefined ? undefined : gt(executionId, after);
  return db
    .select({ executionId, refusal })
    .from(bulkItems)
    .where(and(eq(bulkItems.operationId, operationId), isNull(postponed), isLater))
    .orderBy(executionId)
    .limit(limit);
}

const deleteWhere = (condition: SQL): SQL => sql`
  with gone as (delete from ${bulkOperations} where ${condition} returning id)
  delete from ${bulkItems} where operation_id = any(array(select id from gone))`;

const deleteOne = statement<{ id: string }>(deleteWhere(sql`id = ${param("id")}`));
const deleteOld = statement<{ before: number }>(
  deleteWhere(sql`due_at is null and coalesce(ended_at, created_at) < ${param("before")}`),
);

export async function deleteBulk(db: Database, id: string): Promise<void> {
  await deleteOne(db, { id });
}

/** Deletes the operations that ended before this time, and those whose server died while it listed their executions. */
export async function deleteOldBulks(db: Database, before: number): Promise<void> {
  await deleteOld(db, { before });
}

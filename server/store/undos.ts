import { and, desc, eq, getTableColumns, notInArray, type SQL, sql } from "drizzle-orm";
import type { UndoStatus } from "../../sdk/model/lifecycle.js";
import { addEndings, tellingParents } from "./cleanup.js";
import { type Database, param, statement, unindexed } from "./database.js";
import { type EndingClaim, isClaimed } from "./endings.js";
import { type ExecutionDetail, stateColumns } from "./executions.js";
import type { StoredUndoStatus } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { definitions, endings, executions, type UndoCounts, undoIdInOrder, undos } from "./schema.js";

const { message, result, undoId: _, ...columns } = getTableColumns(undos);

export type UndoRow = Pick<typeof undos.$inferSelect, keyof typeof columns> & { readonly isChild: boolean };
export type UndoPlace = Pick<UndoRow, "position" | "key">;

interface UndoQuery {
  readonly limit: number;
  readonly after?: UndoPlace;
  readonly onlyOpen?: boolean;
  /** Each is a node's index, a space, and a message's id or `*` for all. */
  readonly except?: readonly string[];
}

/** A page of an execution's undos after a place, latest work first. */
export function listUndos(
  db: Database,
  undoId: string,
  { limit, after, onlyOpen, except }: UndoQuery,
): Promise<UndoRow[]> {
  return db
    .select({ ...columns, isChild: sql<boolean>`${message} is null` })
    .from(undos)
    .where(
      and(
        eq(undoIdInOrder, undoId),
        except?.length
          ? sql`not array[node || ' *', node || ' ' || message_id] && ${param("except")}::text[]`
          : undefined,
        after && sql`(${undos.position}, ${undos.key}) < (${after.position}, ${after.key})`,
        onlyOpen ? notInArray(undos.status, ["DONE", "NOT_NEEDED"]) : undefined,
      ),
    )
    .orderBy(desc(undos.position), desc(undos.key))
    .limit(limit)
    .execute({ except });
}

export interface UndoPayloads {
  readonly message: string;
  readonly result: string | null;
}

const wanted = recordset("wanted", undos, ["undoId", "key"]);
export type UndoKey = RowOf<typeof wanted>;

const selectPayloads = statement<{ wanted: string }, UndoKey & UndoPayloads>(sql`
  select u.undo_id as "undoId", u.key, u.message, u.result from ${wanted.rows} join ${undos} u using (undo_id, key)`);

export async function readUndoPayloads(
  db: Database,
  keys: readonly UndoKey[],
): Promise<(UndoPayloads | undefined)[]> {
  const rows = await selectPayloads(db, { wanted: wanted.encode(keys) });
  const found = new Map(rows.map((row) => [row.undoId + row.key, row]));
  return keys.map(({ undoId, key }) => found.get(undoId + key));
}

const selectCounts = statement<{ undoId: string }, UndoCounts>(sql`
  select count(*)::integer as total, count(*) filter (where status in ('DONE', 'NOT_NEEDED'))::integer as done,
    count(*) filter (where status = 'FAILED')::integer as failed,
    count(*) filter (where status = 'NOT_NEEDED')::integer as "notNeeded"
  from ${undos} where ${undoIdInOrder} = ${param("undoId")}`);

export async function countUndos(db: Database, undoId: string): Promise<UndoCounts> {
  return (await selectCounts(db, { undoId }))[0] as UndoCounts;
}

/** The first undo that has this status, in the order in which they run. */
export async function findUndo(
  db: Database,
  undoId: string,
  status: UndoRow["status"],
): Promise<Pick<UndoRow, "error"> | undefined> {
  const [row] = await db
    .select({ error: undos.error })
    .from(undos)
    .where(and(eq(undoIdInOrder, undoId), eq(undos.status, status)))
    .orderBy(desc(undos.position), desc(undos.key))
    .limit(1);
  return row;
}

export interface FormerWork extends Pick<UndoRow, "node" | "revision"> {
  readonly executionId: string;
}

const selectFormerWork = statement<{ ids: readonly string[] }, FormerWork>(sql`
  select e.id as "executionId", work.* from ${executions} e cross join lateral (
    select distinct node, revision from ${undos} where ${undoIdInOrder} = e.undo_id and message is not null) work
  where e.id = any(${param("ids")}::uuid[]) and e.layout is not null
    and work.revision <> (select revision from ${definitions} where id = e.definition_id)`);

/** The steps with an undo that these executions ran before an upgrade to another revision. */
export function listFormerWork(db: Database, ids: readonly string[]): Promise<FormerWork[]> {
  return selectFormerWork(db, { ids });
}

/** The execution that has these undos now: the last fork that took them over. */
export async function findUndoOwner(
  db: Database,
  familyId: string,
  undoId: string,
): Promise<ExecutionDetail | undefined> {
  const [row] = await db
    .select(stateColumns)
    .from(executions)
    .where(and(eq(executions.familyId, familyId), eq(executions.undoId, undoId)))
    .orderBy(sql`undo_status is not distinct from 'HANDED_OVER'`, sql`coalesce(${executions.id}) desc`)
    .limit(1);
  return row;
}

const outcomes = recordset("outcomes", undos, ["key", "status", "attempts", "retryAt", "error"]);
export type UndoOutcome = RowOf<typeof outcomes>;

const isUnderWay = sql`id = ${param("executionId")} and undo_status in ('RUNNING', 'HELD')
  and exists (select from ${endings} where ${isClaimed})`;

const record = statement<EndingClaim & { outcomes: string; counts: string }, object>(sql`
  with target as (
    update ${executions} set undo_counts = ${param("counts")} where ${isUnderWay} returning undo_id
  ), recorded as (
    update ${undos} u set status = outcomes.status, attempts = outcomes.attempts, retry_at = outcomes.retry_at, error = outcomes.error
    from ${outcomes.rows} where u.key = outcomes.key and ${unindexed(sql`u.undo_id = (select undo_id from target)`)}
  ), progressed as (
    update ${endings} set crash_count = 0 where ${isClaimed} and crash_count > 0 and exists (select from target)
      and exists (select from ${outcomes.rows}))
  select from target`);

/** Returns false, and writes nothing, if the claim is gone or the undo has been given up. */
export async function recordUndos(
  db: Database,
  claim: EndingClaim,
  rows: readonly UndoOutcome[],
  counts: UndoCounts,
): Promise<boolean> {
  return (
    (await record(db, { ...claim, outcomes: outcomes.encode(rows), counts: JSON.stringify(counts) })).length >
    0
  );
}

const setStatus = statement<
  EndingClaim & { status: UndoStatus; counts: string; now: number },
  { parentIds: string[] }
>(sql`
  with ${tellingParents(isUnderWay)}, changed as (
    update ${executions} set undo_status = ${param("status")}, undo_counts = ${param("counts")}, changed_at = now()
    where ${isUnderWay} and (select count(*) from locked) > 0)
  select to_json(array(select id from parents)) as "parentIds"`);

/** Changes the status of an undo that is under way, and tells its parent. Returns that, if it got an inbox row. */
export async function setUndoStatus(
  db: Database,
  claim: EndingClaim,
  status: UndoStatus,
  counts: UndoCounts,
  now: number,
): Promise<string[]> {
  return (await setStatus(db, { ...claim, status, counts: JSON.stringify(counts), now }))[0]?.parentIds ?? [];
}

/** The relation `tree`: an execution that meets a condition, and the descendants that meet another. */
function treeOf(isRoot: SQL, isMember: SQL): SQL {
  // A fork's children may have been started by its origin.
  return sql`recursive tree as (
    select id, origin_id, undo_id from ${executions} where id = ${param("id")} and ${isRoot}
    union
    select next.* from tree cross join lateral (
      select id, origin_id, undo_id from ${executions} where parent_id = tree.id and ${isMember}
      union all
      select id, origin_id, undo_id from ${executions} where id = tree.origin_id and undo_id = tree.undo_id) next)`;
}

const inTree = (condition: SQL): SQL => sql`id = any(array(
  select id from ${executions} where id = any(array(select id from tree)) and ${condition} order by id for no key update))`;

const isSkipped = sql`undo_status = 'SKIPPED'`;

// Descendants that were skipped with it are undone in their turn.
const begin = statement<{ id: string; from: StoredUndoStatus | null; now: number }, object>(sql`
  with ${treeOf(isSkipped, sql`(undo_id is not null or ${isSkipped}) and undo_status is distinct from 'DONE'`)}, begun as (
    update ${executions} set undo_status = 'RUNNING', changed_at = now()
    where id = ${param("id")} and ended_at is not null and undo_id is not null
      and undo_status is not distinct from ${param("from")}
    returning id, undo_id, definition_id
  ), deferred as (
    update ${executions} set undo_status = 'DEFERRED' where ${inTree(sql`${isSkipped} and id <> (select id from begun)`)}
  ), reset as (
    update ${undos} set status = 'PENDING', attempts = 0, retry_at = ${param("now")}
    where ${undoIdInOrder} = (select undo_id from begun) and status in ('FAILED', 'NOT_NEEDED')
  ), added as (${addEndings(sql`begun`)})
  select from begun`);

/** Begins an ended execution's undo, or tries its failed ones again. Returns false if its status has changed since it was read. */
export async function beginUndo(
  db: Database,
  { id, undoStatus }: Pick<ExecutionDetail, "id" | "undoStatus">,
  now: number,
): Promise<boolean> {
  return (await begin(db, { id, from: undoStatus, now })).length > 0;
}

const isStuck = sql`ended_at is not null and undo_status in ('PENDING', 'DEFERRED', 'HELD', 'FAILED')`;

const skip = statement<{ id: string; now: number }, { id: string }>(sql`
  with ${treeOf(isStuck, sql`undo_id is not null`)}, skipped as (
    update ${executions} set undo_status = 'SKIPPED', changed_at = now() where ${inTree(isStuck)}
    returning id, parent_id
  ), woken as (
    update ${endings} set due_at = ${param("now")} where execution_id = any(array(select id from skipped))
      or undo_id = any(array(select undo_id from ${executions} where id = any(array(select parent_id from skipped)))))
  select id from skipped`);

/** Gives up the undo of an execution and its descendants, where that is pending, held or failed. A parent's undo that waits for them is woken. Returns their ids. */
export async function skipUndo(db: Database, id: string, now: number): Promise<string[]> {
  return (await skip(db, { id, now })).map((row) => row.id);
}

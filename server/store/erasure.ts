import { and, eq, inArray, lt, sql } from "drizzle-orm";
import { deleteUnusedKeys } from "./carried-signals.js";
import { type Database, param, statement } from "./database.js";
import { deletableColumns, deleteExecutions } from "./deletion.js";
import { readDetails } from "./executions.js";
import { type KeyState, lockKeys } from "./keys.js";
import { isUnfinished } from "./lifecycle.js";
import { commands, endings, executions, keptSignals, keys, sentSignals } from "./schema.js";
import { listMatches } from "./search.js";
import { lockSharedData } from "./shared-values.js";

export interface Relative
  extends Pick<typeof executions.$inferSelect, "id" | "rootId" | "keyId" | "undoStatus" | "cancelRequested"> {
  /** Null if it has none, or that is no longer stored. */
  readonly parentId: string | null;
  readonly isUnfinished: boolean;
  /** Cleanup, its undo or its `onEnd` has yet to be done. */
  readonly isEnding: boolean;
  readonly isEndingHeld: boolean;
}

// An id that is no longer stored still connects the executions that name it.
const selectRelatives = statement<{ id: string }, Relative>(sql`
  with recursive related (id) as (
    select ${param("id")}::uuid
    union
    select next.id from related cross join lateral (
      select unnest(array[origin_id, continued_as_id, first_id]) as id from ${executions} where id = related.id
      union all select id from ${executions} where parent_id = related.id
      union all select id from ${executions} where origin_id = related.id
      union all select id from ${executions} where first_id = related.id) next
    where next.id is not null)
  select id, root_id as "rootId", key_id as "keyId", undo_status as "undoStatus", cancel_requested as "cancelRequested", ${isUnfinished} as "isUnfinished",
    (select id from ${executions} where id = e.parent_id) as "parentId",
    needs_cleanup or exists (select from ${endings} where execution_id = e.id) as "isEnding",
    exists (select from ${endings} where execution_id = e.id and is_held and owner is null) as "isEndingHeld"
  from ${executions} e where id = any(array(select id from related)) order by id`);

/** An execution with its origins, forks, successors and children, and theirs in turn. */
export function listRelatives(db: Database, id: string): Promise<Relative[]> {
  return selectRelatives(db, { id });
}

type Ids = { readonly ids: readonly string[] };
const amongIds = sql`id = any(${param("ids")}::uuid[])`;

const lock = statement<Ids>(sql`select from ${executions} where ${amongIds} order by id for update`);

export async function lockForErasure(tx: Database, ids: readonly string[]): Promise<void> {
  await lock(tx, { ids });
}

/** For each of these locked keys whose latest execution is among `ids`, makes the latest of the others that. */
async function passKeysBack(tx: Database, states: Iterable<KeyState>, ids: readonly string[]): Promise<void> {
  for (const { id, latestId } of states) {
    const [latest] = latestId !== null && ids.includes(latestId) ? await readDetails(tx, [latestId]) : [];
    if (!latest || latest.key === null) continue;
    const { namespace, workflowId, key } = latest;
    const matches = await listMatches(tx, { namespace, workflowId, key }, ids.length + 1);
    const executionId = matches.find((match) => !ids.includes(match.id))?.id;
    if (!executionId) continue;
    await tx
      .update(keys)
      .set({ executionId, earlierId: sql`nullif(earlier_id, ${executionId})` })
      .where(eq(keys.id, id));
  }
}

const erase = statement<Ids>(sql`
  with deletable as (
    select ${deletableColumns}, e.started_by, e.token_subject from ${executions} e where ${amongIds}
  ), last_keys as (
    select id from ${keys} where id = any(array(select key_id from deletable)) and execution_id = any(${param("ids")}::uuid[])
  ), without_kept as (delete from ${keptSignals} where key_id = any(array(select id from last_keys))
  ), without_sent as (
    delete from ${sentSignals} where target = any(array(select id::text from deletable union all select id from last_keys))
  ), without_held as (delete from ${endings} where execution_id = any(${param("ids")}::uuid[])
  ), holders as (select distinct '"subject":' || started_by as text from deletable where token_subject is not null
  ), without_tokens as (
    delete from ${commands} where exists (select from holders) and execution_id is null and command = 'createAccessToken'
      and exists (select from holders where strpos(details, holders.text) > 0)
  ), ${deleteExecutions}
  select`);

/**
 * Deletes locked executions as retention would. Signals on their way to them, and the records of the tokens that started
 * them, go too. Returns false, and deletes nothing, while a user's transaction has one of their keys.
 */
export async function eraseExecutions(tx: Database, relatives: readonly Relative[]): Promise<boolean> {
  const ids = relatives.map(({ id }) => id);
  const keyIds = new Set(relatives.flatMap(({ keyId }) => keyId ?? []));
  const states = await lockKeys(tx, [...keyIds]);
  if (states.size < keyIds.size) return false;
  await passKeysBack(tx, states.values(), ids);
  await lockSharedData(tx, "delete");
  await erase(tx, { ids });
  if (keyIds.size > 0) await deleteUnusedKeys(tx, [...keyIds]);
  return true;
}

/** Deletes the signals that wait for the first execution with one of these keys, and were sent before a time. */
export async function eraseKeptSignals(
  tx: Database,
  keyIds: string[],
  before: number = Number.MAX_SAFE_INTEGER,
): Promise<void> {
  const locked = await lockKeys(tx, keyIds);
  await tx.delete(keptSignals).where(and(inArray(keptSignals.keyId, keyIds), lt(keptSignals.sentAt, before)));
  await deleteUnusedKeys(tx, [...locked.keys()]);
}

import { sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { deletableColumns, deleteExecutions } from "./deletion.js";
import { isUnfinished } from "./lifecycle.js";
import { commands, endings, executions, keptSignals, keys, sentSignals } from "./schema.js";
import { lockSharedData } from "./shared-values.js";

export interface Relative
  extends Pick<typeof executions.$inferSelect, "id" | "undoStatus" | "cancelRequested"> {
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
  select id, undo_status as "undoStatus", cancel_requested as "cancelRequested", ${isUnfinished} as "isUnfinished",
    (select id from ${executions} where id = e.parent_id) as "parentId",
    needs_cleanup or exists (select from ${endings} where execution_id = e.id) as "isEnding",
    exists (select from ${endings} where execution_id = e.id and is_held) as "isEndingHeld"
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

const erase = statement<Ids>(sql`
  with deletable as (
    select ${deletableColumns}, e.started_by, e.token_subject from ${executions} e where ${amongIds}
  ), last_keys as (
    select id from ${keys} where id = any(array(select key_id from deletable)) and execution_id = any(${param("ids")}::uuid[])
  ), without_kept as (delete from ${keptSignals} where key_id = any(array(select id from last_keys))
  ), without_sent as (
    delete from ${sentSignals} where target = any(array(select id::text from deletable union all select id from last_keys))
  ), holders as (select distinct '"subject":' || started_by as text from deletable where token_subject is not null
  ), without_tokens as (
    delete from ${commands} where exists (select from holders) and execution_id is null and command = 'createAccessToken'
      and exists (select from holders where strpos(details, holders.text) > 0)
  ), ${deleteExecutions}
  select`);

/** Deletes locked executions as retention would. Signals on their way to them, and the records of the tokens that started them, go too. */
export async function eraseExecutions(tx: Database, ids: readonly string[]): Promise<void> {
  await lockSharedData(tx, "delete");
  await erase(tx, { ids });
}

import { type SQL, sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { keepsSlotForDescendants } from "./descendants.js";
import { isLive, setWakeNow } from "./lifecycle.js";
import { endings, executions, inbox, waits } from "./schema.js";

const BATCH = 1000;

// Until a fork or a successor has its copy, it is not known which of the signals are left unused.
const selectDue = statement<object, { id: string }>(sql`
  select id from ${executions} e where needs_cleanup
    and not exists (select from ${executions} fork where fork.origin_id = e.id and ${unindexed(sql`fork.awaits_fork_copy`)})
    and not exists (select from ${executions} next where next.id = e.continued_as_id and ${unindexed(sql`next.awaits = 'handover'`)})
  order by id limit ${sql.raw(String(BATCH))}`);

export async function listNeedingCleanup(db: Database): Promise<string[]> {
  return (await selectDue(db, {})).map(({ id }) => id);
}

/**
 * The relations `ended`, of the executions that meet the condition, and `parents`, of their live parents, which get an
 * inbox row. A parent that is being undone is woken too. Counting `locked` takes all their locks, in order of id.
 */
export function tellingParents(condition: SQL): SQL {
  return sql`ended as (
    select id, parent_id, coalesce(first_id, id) as first_id, row_number() over (partition by parent_id) as place
    from ${executions} e where ${condition}
  ), locked as (
    select id, undo_id from ${executions} where id = any(array(select id from ended union select parent_id from ended))
    order by id for no key update
  ), parents as (
    update ${executions} e set inbox_count = inbox_count + children.count, ${setWakeNow}
    from (select parent_id, count(*) from ended group by parent_id) children
    where e.id = children.parent_id and ${isLive} and (select count(*) from locked) > 0
    returning e.id, e.inbox_count
  ), sent as (
    insert into ${inbox} (execution_id, number, kind, subject_id, sent_at)
    select parents.id, parents.inbox_count + 1 - ended.place, 'child', ended.first_id, ${param("now")}
    from ended join parents on parents.id = ended.parent_id
  ), woken as (
    update ${endings} set due_at = ${param("now")}
    where undo_id = any(array(select undo_id from locked where id = any(array(select parent_id from ended))))
      and execution_id <> all(array(select id from ended))
    returning 1)`;
}

/** Makes the executions of a relation due. `onEndAttempts` is 0 for one whose `onEnd` is to run, and otherwise null. */
export function addEndings(relation: SQL, onEndAttempts: SQL = sql`null`): SQL {
  return sql`insert into ${endings} as known (execution_id, undo_id, definition_id, due_at, on_end_attempts)
    select id, undo_id, definition_id, ${param("now")}, ${onEndAttempts}::integer from ${relation}
    on conflict (execution_id) do update
    set due_at = excluded.due_at, on_end_attempts = coalesce(known.on_end_attempts, excluded.on_end_attempts)`;
}

export interface CleanedUp {
  /** The executions that no other server cleaned up first. */
  readonly ids: readonly string[];
  /** The parents that got an inbox row. */
  readonly parentIds: readonly string[];
  /** Whether any may have kept a slot until now. */
  readonly anyWithSlot: boolean;
  readonly anyEndingDue: boolean;
}

const cleanUp = statement<{ ids: readonly string[]; now: number }, CleanedUp>(sql`
  with ${tellingParents(sql`id = any(${param("ids")}::uuid[]) and needs_cleanup and not ${keepsSlotForDescendants}`)},
  cleaned as (
    update ${executions} e set needs_cleanup = false from ended
    where e.id = ended.id and ${unindexed(sql`e.needs_cleanup`)} and (select count(*) from locked) > 0
    returning e.id, e.concurrency_key, e.definition_id, e.undo_id, e.undo_status,
      e.owes_on_end and (e.status <> 'SUCCESS' or e.continued_as_id is null) as runs_on_end
  ), closed as (
    update ${waits} w set open = false
    where w.execution_id = any(${param("ids")}::uuid[]) and ${unindexed(sql`w.open`)} and (select count(*) from locked) >= 0
  ), added as (
    ${addEndings(sql`cleaned where runs_on_end or undo_status = 'RUNNING'`, sql`(case when runs_on_end then 0 end)`)}
    returning 1)
  select to_json(array(select id from cleaned)) as ids, to_json(array(select id from parents)) as "parentIds",
    exists (select from cleaned where concurrency_key is not null) as "anyWithSlot",
    exists (select from added) or exists (select from woken) as "anyEndingDue"`);

/** Closes the waits of executions that have ended, tells their parents, and makes their undo and `onEnd` due. */
export async function cleanUpEnded(db: Database, ids: readonly string[], now: number): Promise<CleanedUp> {
  return (await cleanUp(db, { ids, now }))[0] as CleanedUp;
}

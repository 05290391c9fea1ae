import { sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { keepsSlotForDescendants } from "./descendants.js";
import { isLive, setWakeNow } from "./lifecycle.js";
import { executions, inbox, waits } from "./schema.js";

const BATCH = 1000;

// Until a fork has its copy, it is not known which of the origin's signals are left unused.
const selectDue = statement<object, { id: string }>(sql`
  select id from ${executions} e where needs_cleanup
    and not exists (select from ${executions} fork where fork.origin_id = e.id and ${unindexed(sql`fork.awaits_fork_copy`)})
  order by id limit ${sql.raw(String(BATCH))}`);

export async function listNeedingCleanup(db: Database): Promise<string[]> {
  return (await selectDue(db, {})).map(({ id }) => id);
}

export interface CleanedUp {
  /** The executions that no other server cleaned up first. */
  readonly ids: readonly string[];
  /** The parents that got an inbox row. */
  readonly parentIds: readonly string[];
  /** Whether any may have kept a slot until now. */
  readonly anyWithSlot: boolean;
}

// Counting `locked` makes PostgreSQL take those locks, in order of id, before any update.
const cleanUp = statement<{ ids: readonly string[]; now: number }, CleanedUp>(sql`
  with ended as (
    select id, parent_id, coalesce(first_id, id) as first_id, row_number() over (partition by parent_id) as place
    from ${executions} e where id = any(${param("ids")}::uuid[]) and needs_cleanup and not ${keepsSlotForDescendants}
  ), locked as (
    select id from ${executions} where id = any(array(select id from ended union select parent_id from ended))
    order by id for no key update
  ), cleaned as (
    update ${executions} e set needs_cleanup = false from ended
    where e.id = ended.id and ${unindexed(sql`e.needs_cleanup`)} and (select count(*) from locked) > 0
    returning e.id, e.concurrency_key
  ), closed as (
    update ${waits} w set open = false
    where w.execution_id = any(${param("ids")}::uuid[]) and ${unindexed(sql`w.open`)} and (select count(*) from locked) >= 0
  ), parents as (
    update ${executions} e set inbox_count = inbox_count + children.count, ${setWakeNow}
    from (select parent_id, count(*) from ended group by parent_id) children
    where e.id = children.parent_id and ${isLive} and (select count(*) from locked) > 0
    returning e.id, e.inbox_count
  ), sent as (
    insert into ${inbox} (execution_id, number, kind, subject_id, sent_at)
    select parents.id, parents.inbox_count + 1 - ended.place, 'child', ended.first_id, ${param("now")}
    from ended join parents on parents.id = ended.parent_id)
  select to_json(array(select id from cleaned)) as ids, to_json(array(select id from parents)) as "parentIds",
    exists (select from cleaned where concurrency_key is not null) as "anyWithSlot"`);

/** Closes the waits of executions that have ended, and tells their parents. */
export async function cleanUpEnded(db: Database, ids: readonly string[], now: number): Promise<CleanedUp> {
  return (await cleanUp(db, { ids, now }))[0] as CleanedUp;
}

import { sql } from "drizzle-orm";
import type { StoredFailure } from "../../sdk/model/failure.js";
import { type Database, given, statement, still } from "./database.js";
import { keepsSlotForDescendants } from "./descendants.js";
import { wake } from "./inbox.js";
import { executions, inbox, waits } from "./schema.js";

const BATCH = 1000;

/** Whether the execution `e` has yet to end, or awaits a resume. */
export const unfinished = sql`(e.ended_at is null or (e.status = 'ABORTED' and e.continued_as is null))`;

type Id = { readonly id: string };
const idsOf = (rows: readonly Id[]): string[] => rows.map((row) => row.id);

// A successor takes its children over only when it gets to them, so those of its predecessors count as its own.
const flagTrees = statement<{ ids: readonly string[]; parentIds: readonly string[] }, Id>(sql`
  with recursive tree as (
    select * from (
      select id, origin_id from ${executions} e where id = any(${given("ids")}::uuid[]) and ${unfinished}
      union all
      select id, origin_id from ${executions} where id = any(${given("parentIds")}::uuid[])) roots
    union all
    select next.* from tree cross join lateral (
      select id, origin_id from ${executions} e where parent_id = tree.id and ${unfinished}
      union all
      select id, origin_id from ${executions} where id = tree.origin_id and continued_as = tree.id) next
  ), locked as (
    select id from ${executions} e where id = any(array(select id from tree)) and ${unfinished}
    order by id for no key update)
  update ${executions} e set cancel_requested = true, mail = mail + 1, ${wake}
  from locked where e.id = locked.id returning e.id`);

/** Asks these executions, and the children of `parentIds`, to stop with all their descendants. Gives all that it asked. */
export async function requestCancel(
  db: Database,
  ids: readonly string[],
  parentIds: readonly string[] = [],
): Promise<string[]> {
  return idsOf(await flagTrees(db, { ids, parentIds }));
}

const cancelOwnerless = statement<{ now: number }, Id>(sql`
  update ${executions} e
  set status = 'CANCELLED', ended_at = ${given("now")}, changed_at = now(), cancel_requested = false,
      unsettled = true, wake_at = null, queued_for = null
  from (
    select id from ${executions} where cancel_requested and owner is null and inherited is not null
    order by id limit ${sql.raw(String(BATCH))} for no key update) due
  where e.id = due.id returning e.id`);

/** Ends some of the executions that were asked to stop and have no owner to do it. */
export async function endCancelled(db: Database, now: number): Promise<string[]> {
  return idsOf(await cancelOwnerless(db, { now }));
}

/** Whether an execution is in the queue with a deadline, and no server would otherwise see that pass. */
export const queuedWithDeadline = sql`status = 'QUEUED' and deadline_at is not null
  and owner is null and inherited is not null and not cancel_requested`;

const timeOutQueued = statement<
  { now: number; error: string },
  Id & { namespace: string; workflowId: string }
>(sql`
  update ${executions} e
  set status = 'TIMED_OUT', error = ${given("error")}, ended_at = ${given("now")}, changed_at = now(),
      unsettled = true, queued_for = null
  from (
    select id from ${executions} where ${queuedWithDeadline} and deadline_at <= ${given("now")}
    order by deadline_at limit ${sql.raw(String(BATCH))} for no key update skip locked) due
  where e.id = due.id returning e.id, e.namespace, e.workflow_id as "workflowId"`);

/** Ends some of the queued executions whose deadline has passed. */
export function endOverdue(
  db: Database,
  now: number,
  error: StoredFailure,
): ReturnType<typeof timeOutQueued> {
  return timeOutQueued(db, { now, error: JSON.stringify(error) });
}

// Until a fork has its copy, it is not known which of the origin's signals are left unused.
const selectUnsettled = statement<object, Id>(sql`
  select id from ${executions} e where unsettled
    and not exists (select from ${executions} fork where fork.origin_id = e.id and ${still(sql`fork.inherited is null`)})
  order by id limit ${sql.raw(String(BATCH))}`);

export async function listUnsettled(db: Database): Promise<string[]> {
  return idsOf(await selectUnsettled(db, {}));
}

export interface Settled {
  /** Those that no other server settled first. */
  readonly ids: readonly string[];
  /** The parents that were told. */
  readonly parentIds: readonly string[];
  /** Whether any may have kept a slot until now. */
  readonly anyWithSlot: boolean;
}

const settleEnded = statement<{ ids: readonly string[]; now: number }, Settled>(sql`
  with ended as (
    select id, parent_id, coalesce(first_id, id) as first_id, row_number() over (partition by parent_id) as place
    from ${executions} e where id = any(${given("ids")}::uuid[]) and unsettled
      and not ${keepsSlotForDescendants}
  ), locked as (
    select id from ${executions} where id = any(array(select id from ended union select parent_id from ended))
    order by id for no key update
  ), settled as (
    update ${executions} e set unsettled = false from ended
    where e.id = ended.id and ${still(sql`e.unsettled`)} and (select count(*) from locked) > 0
    returning e.id, e.concurrency_key
  ), closed as (
    update ${waits} w set open = false 
    where w.execution_id = any(${given("ids")}::uuid[]) and ${still(sql`w.open`)} and (select count(*) from locked) >= 0
  ), told as (
    update ${executions} e set mail = mail + news.count, ${wake}
    from (select parent_id, count(*) from ended group by parent_id) news
    where e.id = news.parent_id and e.ended_at is null and (select count(*) from locked) > 0
    returning e.id, e.mail
  ), sent as (
    insert into ${inbox} (execution_id, number, kind, subject, sent_at)
    select told.id, told.mail + 1 - ended.place, 'child', ended.first_id, ${given("now")}
    from ended join told on told.id = ended.parent_id)
  select to_json(array(select id from settled)) as ids, to_json(array(select id from told)) as "parentIds",
    exists (select from settled where concurrency_key is not null) as "anyWithSlot"`);

/** Closes the waits of executions that have ended and tells their parents. */
export async function settle(db: Database, ids: readonly string[], now: number): Promise<Settled> {
  return (await settleEnded(db, { ids, now }))[0] as Settled;
}

interface Adoption {
  readonly id: string;
  readonly formerParentId: string | null;
  readonly parentId: string;
}

const setParent = statement<Adoption>(sql`
  update ${executions} set parent_id = ${given("parentId")}
  where id = ${given("id")} and ended_at is null and not cancel_requested
    and parent_id is not distinct from ${given("formerParentId")}
    and exists (select from ${executions} parent where parent.id = ${given("parentId")} and parent.ended_at is null)`);

/** Makes a child that is still going report to a fork of its parent, unless that has ended or another was quicker. */
export async function adoptChild(db: Database, adoption: Adoption): Promise<void> {
  await setParent(db, adoption);
}

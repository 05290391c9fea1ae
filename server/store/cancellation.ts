import { type SQL, sql } from "drizzle-orm";
import type { StoredFailure } from "../../sdk/model/failure.js";
import { type Database, param, statement } from "./database.js";
import { underTree, withDescendants } from "./descendants.js";
import {
  isAtRest,
  isHeld,
  isPaused,
  isUnfinished,
  needsQueueTimer,
  queueTimerAt,
  setWakeNow,
  undoStatusAtEnd,
} from "./lifecycle.js";
import { executions } from "./schema.js";

const BATCH = 1000;
const PAUSE_RECHECK_MS = sql.raw("60000");

type Id = { readonly id: string };
type Roots = { readonly ids: readonly string[]; readonly parentIds: readonly string[] };

/** What becomes of the undos of the executions that a cancel stops, if they are not to run. */
export type Withheld = "SKIPPED" | "DEFERRED";

// The children of an execution that has ended are undone only if it is.
const withheldFromChildren = sql`case when undo_status = 'SKIPPED' then undo_status
  when undo_status in ('PENDING', 'DEFERRED', 'HANDED_OVER') then 'DEFERRED' end`;

const tree = sql`recursive tree as (
    select * from (
      select id, origin_id, null as withheld, false as has_succeeded from ${executions} where id = any(${param("ids")}::uuid[]) and ${isUnfinished}
      union all
      select id, origin_id, ${withheldFromChildren}, status = 'SUCCESS' from ${executions} where id = any(${param("parentIds")}::uuid[])) roots
    union all
    select next.*, tree.withheld, tree.has_succeeded or (select status = 'SUCCESS' from ${executions} where id = next.id)
    from tree cross join lateral (${underTree(sql`${isUnfinished} and not (is_detached and tree.has_succeeded)`)}) next)`;

const lockTrees = statement<Roots>(sql`
  with ${tree} select from ${executions} where id = any(array(select id from tree)) order by id for no key update`);

/** Takes the locks that a cancel of this execution would take. */
export async function lockTree(tx: Database, id: string): Promise<void> {
  await lockTrees(tx, { ids: [id], parentIds: [] });
}

const flagTrees = statement<Roots & { withheld: Withheld | null }, Id>(sql`
  with ${tree}, locked as (
    select id from ${executions} where id = any(array(select id from tree)) and ${isUnfinished}
      -- Cleanup repeats its request while a descendant is stopping, and must not wake the descendant each time.
      and (not cancel_requested or cardinality(${param("ids")}::uuid[]) > 0)
    order by id for no key update)
  update ${executions} e set cancel_requested = true, inbox_count = inbox_count + 1, ${setWakeNow},
    undo_status = case when undo_status = 'HANDED_OVER' then undo_status else coalesce(
      ${param("withheld")}, undo_status,
      case when not cancel_requested and e.id = any(array(select id from tree where withheld = 'SKIPPED')) then 'SKIPPED'
        when not cancel_requested and e.id = any(array(select id from tree where withheld = 'DEFERRED')) then 'DEFERRED' end) end
  from locked where e.id = locked.id returning e.id`);

/** Requests a cancel of these executions and all their descendants. Returns their ids. */
export async function requestCancel(
  db: Database,
  ids: readonly string[],
  withheld: Withheld | null = null,
): Promise<string[]> {
  return (await flagTrees(db, { ids, parentIds: [], withheld })).map(({ id }) => id);
}

/** The same for the descendants of these executions, which have ended. A success leaves its detached ones alone. */
export async function cancelDescendants(db: Database, parentIds: readonly string[]): Promise<string[]> {
  return (await flagTrees(db, { ids: [], parentIds, withheld: null })).map(({ id }) => id);
}

const endOwnerless = (
  status: SQL,
): SQL => sql`status = ${status}, ended_at = ${param("now")}, changed_at = now(),
  undo_status = ${undoStatusAtEnd(status)},
  needs_cleanup = true, wake_at = null, wake_now = false, slot_queue = null, awaits = null, held = null`;

// It must not end before it has the early signals and the key of the execution that it continues.
const isPastHandover = sql`awaits is distinct from 'handover'`;

type Named = Pick<typeof executions.$inferSelect, "id" | "namespace" | "workflowId">;

const cancelOwnerless = statement<{ now: number }, Named>(sql`
  update ${executions} e
  set ${endOwnerless(sql`'CANCELLED'`)}, cancel_requested = false
  from (
    select id from ${executions} where cancel_requested and owner is null and not awaits_fork_copy
      and status <> 'SUCCESS' and ${isPastHandover}
    order by id limit ${sql.raw(String(BATCH))} for no key update) due
  where e.id = due.id returning e.id, e.namespace, e.workflow_id as "workflowId"`);

/** Ends a batch of the executions that have a cancel request and no owner to carry it out. */
export function endCancelled(db: Database, now: number): Promise<Named[]> {
  return cancelOwnerless(db, { now });
}

type Overdue = Named & {
  /** As JSON. */
  readonly error: string;
};

const timeOut = statement<{ now: number; queued: string; held: string }, Overdue>(sql`
  with due as (
    select id, exists (${withDescendants(sql`e.id`, isUnfinished)}
      select from tree join ${executions} using (id) where ${isPaused}) as is_extended
    from ${executions} e where ${needsQueueTimer} and ${isAtRest} and ${queueTimerAt} <= ${param("now")}
      and awaits is distinct from 'time' and ${isPastHandover}
    order by ${queueTimerAt} limit ${sql.raw(String(BATCH))} for no key update skip locked
  ), extended as (
    update ${executions} e set grace_until = ${param("now")}::double precision + ${PAUSE_RECHECK_MS}
    from due where e.id = due.id and is_extended)
  update ${executions} e
  set ${endOwnerless(sql`'TIMED_OUT'`)}, error = case when ${isHeld} then ${param("held")} else ${param("queued")} end
  from due where e.id = due.id and not is_extended returning e.id, e.namespace, e.workflow_id as "workflowId", e.error`);

/**
 * Ends a batch of the queued and held executions whose deadline has passed, each with the error for its kind. One with
 * a paused descendant is looked at again later.
 */
export function endOverdue(
  db: Database,
  now: number,
  errors: Record<"queued" | "held", StoredFailure>,
): Promise<Overdue[]> {
  return timeOut(db, { now, queued: JSON.stringify(errors.queued), held: JSON.stringify(errors.held) });
}

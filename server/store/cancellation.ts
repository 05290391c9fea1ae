import { sql } from "drizzle-orm";
import type { StoredFailure } from "../../sdk/model/failure.js";
import { type Database, param, statement } from "./database.js";
import { isAtRest, isHeld, isUnfinished, needsDeadlineWatch, setWakeNow } from "./lifecycle.js";
import { executions } from "./schema.js";

const BATCH = 1000;

type Id = { readonly id: string };
type Roots = { readonly ids: readonly string[]; readonly parentIds: readonly string[] };

// A successor adopts its origin's children only when it reaches them, so until then they count as its own.
const tree = sql`recursive tree as (
    select * from (
      select id, origin_id from ${executions} where id = any(${param("ids")}::uuid[]) and ${isUnfinished}
      union all
      select id, origin_id from ${executions} where id = any(${param("parentIds")}::uuid[])) roots
    union all
    select next.* from tree cross join lateral (
      select id, origin_id from ${executions} where parent_id = tree.id and ${isUnfinished}
      union all
      select id, origin_id from ${executions} where id = tree.origin_id and continued_as_id = tree.id) next)`;

const lockTrees = statement<Roots>(sql`
  with ${tree} select from ${executions} where id = any(array(select id from tree)) order by id for no key update`);

/** Takes the locks that a cancel of this execution would take. */
export async function lockTree(tx: Database, id: string): Promise<void> {
  await lockTrees(tx, { ids: [id], parentIds: [] });
}

const flagTrees = statement<Roots, Id>(sql`
  with ${tree}, locked as (
    select id from ${executions} where id = any(array(select id from tree)) and ${isUnfinished}
      -- Cleanup repeats its request while a descendant is stopping, and must not wake the descendant each time.
      and (not cancel_requested or cardinality(${param("ids")}::uuid[]) > 0)
    order by id for no key update)
  update ${executions} e set cancel_requested = true, inbox_count = inbox_count + 1, ${setWakeNow}
  from locked where e.id = locked.id returning e.id`);

/** Requests a cancel of these executions, the children of `parentIds`, and all their descendants. Returns their ids. */
export async function requestCancel(
  db: Database,
  ids: readonly string[],
  parentIds: readonly string[] = [],
): Promise<string[]> {
  return (await flagTrees(db, { ids, parentIds })).map(({ id }) => id);
}

const cancelOwnerless = statement<{ now: number }, Id>(sql`
  update ${executions} e
  set status = 'CANCELLED', ended_at = ${param("now")}, changed_at = now(), cancel_requested = false,
      needs_cleanup = true, wake_at = null, wake_now = false, slot_queue = null, held = null
  from (
    select id from ${executions} where cancel_requested and owner is null and not awaits_fork_copy
    order by id limit ${sql.raw(String(BATCH))} for no key update) due
  where e.id = due.id returning e.id`);

/** Ends a batch of the executions that have a cancel request and no owner to carry it out. */
export async function endCancelled(db: Database, now: number): Promise<string[]> {
  return (await cancelOwnerless(db, { now })).map(({ id }) => id);
}

type Overdue = Pick<typeof executions.$inferSelect, "id" | "namespace" | "workflowId"> & {
  /** As JSON. */
  readonly error: string;
};

const timeOut = statement<{ now: number; queued: string; held: string }, Overdue>(sql`
  update ${executions} e
  set status = 'TIMED_OUT', error = case when ${isHeld} then ${param("held")} else ${param("queued")} end,
      ended_at = ${param("now")}, changed_at = now(),
      needs_cleanup = true, wake_at = null, wake_now = false, slot_queue = null, held = null
  from (
    select id from ${executions} where ${needsDeadlineWatch} and ${isAtRest} and deadline_at <= ${param("now")}
    order by deadline_at limit ${sql.raw(String(BATCH))} for no key update skip locked) due
  where e.id = due.id returning e.id, e.namespace, e.workflow_id as "workflowId", e.error`);

/** Ends a batch of the queued and held executions whose deadline has passed, each with the error for its kind. */
export function endOverdue(
  db: Database,
  now: number,
  errors: Record<"queued" | "held", StoredFailure>,
): Promise<Overdue[]> {
  return timeOut(db, { now, queued: JSON.stringify(errors.queued), held: JSON.stringify(errors.held) });
}

import { and, eq, type SQL, sql } from "drizzle-orm";
import { LIVE_STATUSES } from "../../sdk/model/lifecycle.js";
import { tellingParents } from "./cleanup.js";
import { type Database, LAST_ID, param, statement, unindexed } from "./database.js";
import type { DueStart } from "./delayed.js";
import { withDescendants } from "./descendants.js";
import { holdsKeyedSlot, isLive, isPaused, isUnfinished, needsPauseCheck } from "./lifecycle.js";
import { queuedColumns } from "./queue.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, hasStatus, inbox, workflows } from "./schema.js";
import { keepsSignals } from "./tree-signals.js";
import type { WorkflowName } from "./workflows.js";

// `PauseState` says how a pause is stored.

const BATCH = sql.raw("500");
const PAGE = sql.raw("5000");

type Ids = { readonly ids: readonly string[] };
type Id = { readonly id: string };
const amongIds = sql`id = any(${param("ids")}::uuid[])`;

/** Marks the executions that meet a condition as `UNCHECKED`. The owner of one that was not paused is told. */
function marking(condition: SQL, alsoSet: SQL = sql``): SQL {
  return sql`update ${executions} e set paused = 'UNCHECKED', changed_at = now(), ${alsoSet}
      inbox_count = inbox_count + (paused is null and owner is not null)::integer,
      wake_now = wake_now or (paused is null and owner is not null)
    where id = any(array(select id from ${executions} where ${condition} order by id for no key update)) returning id`;
}

const request = statement<Id & { isPaused: boolean }, Id>(
  marking(
    sql`id = ${param("id")} and ${unindexed(isUnfinished)} and pause_requested <> ${param("isPaused")}`,
    sql`pause_requested = ${param("isPaused")},`,
  ),
);

/** Returns false if it has finished, or that is what it has been asked already. */
export async function requestPause(db: Database, id: string, isPaused: boolean): Promise<boolean> {
  return (await request(db, { id, isPaused })).length > 0;
}

const markByIds = statement<Ids, Id>(
  marking(sql`${amongIds} and ${unindexed(sql`paused is null and ${isLive}`)}`),
);

/** For executions that may have been made, or claimed, by a server that had yet to learn of their workflow's pause. */
export async function markForCheck(db: Database, ids: readonly string[]): Promise<void> {
  await markByIds(db, { ids });
}

export async function setWorkflowPaused(
  tx: Database,
  { namespace, workflowId }: WorkflowName,
  paused: boolean,
  changeCount: number,
): Promise<void> {
  await tx
    .update(workflows)
    .set({ paused, changeCount, unmarkedBefore: LAST_ID })
    .where(and(eq(workflows.namespace, namespace), eq(workflows.workflowId, workflowId)));
}

const lock = statement(sql`select pg_advisory_xact_lock(hashtext('millrace pauses'))`);

/** Until the transaction ends, so that one server at a time works out what is paused. */
export async function lockPauses(tx: Database): Promise<void> {
  await lock(tx, {});
}

const oldestUnfinished = sql`least(${sql.join(
  [...LIVE_STATUSES, "ABORTED" as const].map(
    (status) =>
      sql`(select id from ${executions} where ${hasStatus(status)} and ${unindexed(isUnfinished)} order by id limit 1)`,
  ),
  sql`, `,
)})`;

const markPage = statement<object, { ids: string[] }>(sql`
  with w as (select * from ${workflows} where unmarked_before is not null order by unmarked_before desc limit 1),
  page as (
    select id, namespace, (paused is null) = (select paused from w) and ${isUnfinished} as differs from ${executions}
    where workflow_id = (select workflow_id from w) and id < (select unmarked_before from w) and id >= ${oldestUnfinished}
    order by id desc limit ${PAGE}),
  marked as (${marking(sql`id = any(array(select id from page where differs and namespace = (select namespace from w)))`)}),
  advanced as (
    update ${workflows} stored set unmarked_before = (select id from page order by id desc offset ${PAGE} - 1)
    from w where (stored.namespace, stored.workflow_id, stored.change_count) = (w.namespace, w.workflow_id, w.change_count)
      and (select count(*) from marked) >= 0)
  select to_json(array(select id from marked)) as ids from w`);

/** Marks a page of the executions of a workflow that was paused or unpaused. Returns undefined if there is none. */
export async function markWorkflowPage(tx: Database): Promise<string[] | undefined> {
  return (await markPage(tx, {}))[0]?.ids;
}

export interface PauseCheck extends DueStart {
  /** What it should be. */
  readonly isPaused: boolean;
  /** It is a root that gave up its slot under the server-wide limits, or never had one. */
  readonly needsSlot: boolean;
}

const hasMark = (id: SQL): SQL =>
  sql`exists (select from ${executions} where id = ${id} and ${unindexed(sql`paused is not null`)})`;

const shouldBePaused = sql`case when continued_as_id is not null then ${hasMark(sql`e.continued_as_id`)}
  else ${isUnfinished} and (pause_requested or ${hasMark(sql`e.parent_id`)}
    or exists (select from ${workflows} w where (w.namespace, w.workflow_id) = (e.namespace, e.workflow_id) and w.paused)) end`;

// One whose owner has yet to learn of the pause may still start children.
const selectToCheck = statement<object, PauseCheck>(sql`
  select ${queuedColumns}, null as "ancestorIds", ${shouldBePaused} as "isPaused",
    ${isLive} and owner is null and parent_id is null and coalesce(slot_queue, awaits) is null as "needsSlot"
  from ${executions} e where ${needsPauseCheck} and not (owner is not null and wake_now)
  order by id limit ${BATCH} for no key update skip locked`);

/** Locks a batch of the executions whose pause has to be worked out. */
export function lockToCheck(tx: Database): Promise<PauseCheck[]> {
  return selectToCheck(tx, {});
}

const leavesQueue = sql`slot_queue is not null and not inherits_slot`;

const confirm = statement<Ids & { now: number }>(sql`
  with stopped as (
    update ${inbox} set keep_ms = expires_at - ${param("now")}, expires_at = null
    where execution_id = any(${param("ids")}::uuid[]) and not taken and subject_id is null and expires_at > ${param("now")})
  update ${executions} set paused = 'CHECKED', grace_until = case when grace_until > ${param("now")} then grace_until end,
    awaits = case when ${leavesQueue} then 'time' else awaits end,
    slot_queue = case when not (${leavesQueue}) then slot_queue end
  where ${amongIds}`);

/** They leave their slot queues, and the time of their early signals stops. Grace that is left is given anew later. */
export async function confirmPauses(tx: Database, ids: readonly string[], now: number): Promise<void> {
  if (ids.length > 0) await confirm(tx, { ids, now });
}

const released = recordset("released", executions, ["id", "slotQueue"]);

const hasSignalsToTake = sql`exists (${withDescendants(sql`e.id`, isLive)}
  select from tree where exists (select from ${inbox} where execution_id = tree.id and not taken and kind = 'signal')
    or ${keepsSignals(sql`(select coalesce(first_id, id) from ${executions} where id = tree.id)`)})`;
const isQueuedAgain = sql`released.slot_queue is not null`;

// One that is queued again may have run, so no later start may join it.
const release = statement<{ released: string; graceUntil: number }>(sql`
  update ${executions} e set paused = null, changed_at = now(),
    inbox_count = inbox_count + (owner is not null)::integer,
    grace_until = case when grace_until is not null or ${hasSignalsToTake} then ${param("graceUntil")}::double precision end,
    status = case when ${isQueuedAgain} then 'QUEUED' else status end,
    debounce_id = case when not ${isQueuedAgain} then debounce_id end,
    slot_queue = coalesce(released.slot_queue, e.slot_queue),
    inherits_slot = inherits_slot or (${isQueuedAgain} and (select ${holdsKeyedSlot} from ${executions} where id = e.id)),
    wake_at = case when not ${isQueuedAgain} then wake_at end,
    wake_now = case when owner is null then status = 'WAITING' and not ${isQueuedAgain} else true end
  from ${released.rows} where e.id = released.id`);

// A parent's time limit does not run out while its child, or a descendant of that, is paused.
const tellAncestors = statement<Ids & { now: number }, Id>(sql`
  with recursive above as (
    select id, parent_id from ${executions} where ${amongIds} and ${unindexed(sql`parent_id is not null`)}
    union
    select e.id, e.parent_id from above join ${executions} e on e.id = above.parent_id where e.parent_id is not null),
  ${tellingParents(sql`id = any(array(select id from above)) and ${unindexed(isUnfinished)}`)}
  select id from parents`);

// A parent needs some time of its own, to act on what its child has made of the signals.
const shareGrace = statement<Ids & { graceUntil: number }>(sql`
  update ${executions} e set grace_until = ${param("graceUntil")}
  where ${amongIds} and exists (${withDescendants(sql`e.id`, isUnfinished)}
    select from tree join ${executions} below using (id) where below.grace_until = ${param("graceUntil")})`);

/** One that is given a slot queue is queued again, and one that still has an owner is told. Returns the ids of the parents that got an inbox row. */
export async function releasePauses(
  tx: Database,
  rows: readonly RowOf<typeof released>[],
  times: { now: number; graceUntil: number },
): Promise<string[]> {
  if (rows.length === 0) return [];
  await release(tx, { released: released.encode(rows), graceUntil: times.graceUntil });
  const ids = (await tellAncestors(tx, { ids: rows.map(({ id }) => id), now: times.now })).map(
    ({ id }) => id,
  );
  if (ids.length > 0) await shareGrace(tx, { ids, graceUntil: times.graceUntil });
  return ids;
}

// An origin counts as a child, since it has the children that its successor has yet to adopt.
const markChildrenOf = statement<Ids, Id>(
  marking(sql`id = any(array(
    select next.id from ${executions} e cross join lateral (
      select id, paused from ${executions} where parent_id = e.id and (${isUnfinished} or paused is not null)
      union all
      select id, paused from ${executions} where id = e.origin_id and continued_as_id = e.id) next
    where e.id = any(${param("ids")}::uuid[]) and (next.paused is null) <> (e.paused is null)))`),
);

/** Marks those of their children that differ from them. */
export async function markChildren(tx: Database, ids: readonly string[]): Promise<string[]> {
  return (await markChildrenOf(tx, { ids })).map(({ id }) => id);
}

const anyToCheck = (
  condition: SQL,
): SQL => sql`(exists (select from ${executions} where ${needsPauseCheck} and ${condition})
  or exists (select from ${workflows} where unmarked_before is not null))`;

export const anyPauseToCheck: SQL = anyToCheck(sql`true`);

const selectAny = statement<Id, { any: boolean }>(
  sql`select ${anyToCheck(unindexed(sql`awaits is null or id < ${param("id")}`))} as any`,
);

/** It leaves out the starts from this id on, which may keep coming. */
export async function hasPauseToCheck(db: Database, id: string): Promise<boolean> {
  return (await selectAny(db, { id }))[0]?.any === true;
}

/** What keeps a parent's time limit from ending a child. */
export interface TreePause {
  readonly isPaused: boolean;
  readonly graceUntil: number | null;
}

const selectTreePauses = statement<Ids, TreePause>(sql`
  select found.* from unnest(${param("ids")}::uuid[]) with ordinality asked (id, place) cross join lateral (
    ${withDescendants(sql`asked.id`, isUnfinished)}
    select coalesce(bool_or(${isPaused}), false) as "isPaused", max(grace_until) as "graceUntil"
    from tree join ${executions} using (id)) found
  order by asked.place`);

/** One for each id, in their order. */
export function readTreePauses(db: Database, ids: readonly string[]): Promise<TreePause[]> {
  return selectTreePauses(db, { ids });
}

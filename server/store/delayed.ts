import { sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import {
  type Awaited,
  awaitsCleanup,
  holdsKey,
  isAtRest,
  needsQueueTimer,
  queueTimerAt,
} from "./lifecycle.js";
import { type Queued, queuedColumns } from "./queue.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, keys } from "./schema.js";

// Delayed executions: `Awaited` says what each may wait for.

const BATCH = 250;

export interface Delayed {
  readonly id: string;
  readonly awaits: Awaited;
  readonly awaitedId: string | null;
}

const selectForCleanup = statement<object, Delayed>(sql`
  select id, awaits, awaited_id as "awaitedId" from ${executions} e where ${awaitsCleanup}
    and not (awaits = 'predecessor' and exists (select from ${executions} where id = e.awaited_id and ${unindexed(holdsKey)}))
  order by id limit ${sql.raw(String(BATCH))}`);

/** A batch of those that cleanup can bring a step further. */
export function listDelayedForCleanup(db: Database): Promise<Delayed[]> {
  return selectForCleanup(db, {});
}

const next = recordset("next", executions, ["id", "awaits", "awaitedId"]);

const updateAwaited = statement<{ next: string; from: Awaited }>(sql`
  update ${executions} e set awaits = next.awaits, awaited_id = next.awaited_id from ${next.rows}
  where e.id = next.id and ${unindexed(sql`e.awaits = ${param("from")}`)}`);

/** Changes what executions await, if that is still `from`. */
export async function setAwaited(
  db: Database,
  from: Awaited,
  rows: readonly RowOf<typeof next>[],
): Promise<void> {
  if (rows.length > 0) await updateAwaited(db, { from, next: next.encode(rows) });
}

// A parent may have been adopted or cancelled while the execution before this one was ending.
const handOver = statement<{ ids: readonly string[] }>(sql`
  with next as (
    update ${executions} e
    set awaits = 'time', awaited_id = null, parent_id = last.parent_id, root_id = last.root_id, is_detached = last.is_detached,
      pause_requested = e.pause_requested or last.pause_requested,
      paused = case when last.pause_requested or last.paused is not null or exists (
        select from ${executions} parent where parent.id = last.parent_id and parent.paused is not null) then 'UNCHECKED' else e.paused end,
      cancel_requested = e.cancel_requested or last.cancel_requested or exists (
        select from ${executions} parent where parent.id = last.parent_id and parent.continued_as_id is null
          and (parent.cancel_requested or (parent.ended_at is not null and parent.status <> 'ABORTED' and not last.is_detached)))
    from ${executions} last where e.id = any(${param("ids")}::uuid[]) and last.id = e.awaited_id
    returning e.id, e.key_id, last.id as last_id
  ), passed as (
    update ${keys} k set execution_id = next.id from next where k.id = next.key_id and k.execution_id = next.last_id)
  update ${executions} e set cancel_requested = false from next where e.id = next.last_id and ${unindexed(sql`e.cancel_requested`)}`);

/** Gives these locked successors the key of the executions that they continue, and any cancel request or pause that came too late. */
export async function completeHandovers(tx: Database, ids: readonly string[]): Promise<void> {
  await handOver(tx, { ids });
}

export type DueStart = Queued & Pick<typeof executions.$inferSelect, "ancestorIds">;

const dueColumns = sql`${queuedColumns}, ancestor_ids::json as "ancestorIds"`;

const selectDue = statement<{ now: number }, DueStart>(sql`
  select ${dueColumns} from ${executions}
  where ${needsQueueTimer} and ${isAtRest} and ${queueTimerAt} <= ${param("now")} and awaits = 'time'
  order by ${queueTimerAt} limit ${sql.raw(String(BATCH))}`);

/** A batch of those whose time has come. */
export function listDueStarts(db: Database, now: number): Promise<DueStart[]> {
  return selectDue(db, { now });
}

const lockDue = statement<{ ids: readonly string[]; now: number }, DueStart>(sql`
  select ${dueColumns} from ${executions}
  where id = any(${param("ids")}::uuid[]) and ${unindexed(sql`awaits = 'time' and ${queueTimerAt} <= ${param("now")}`)}
  order by id for no key update skip locked`);

/** Those of them that no other server has dealt with, and no debounced start has delayed further. */
export function lockDueStarts(tx: Database, ids: readonly string[], now: number): Promise<DueStart[]> {
  return lockDue(tx, { ids, now });
}

const placed = recordset("placed", executions, ["id", "slotQueue"]);
const updatePlaces = statement<{ placed: string }>(sql`
  update ${executions} e set awaits = null, slot_queue = placed.slot_queue from ${placed.rows} where e.id = placed.id`);

/** Makes them ready, or puts them in a slot queue. */
export async function endDelays(tx: Database, rows: readonly RowOf<typeof placed>[]): Promise<void> {
  await updatePlaces(tx, { placed: placed.encode(rows) });
}

const failures = recordset("failed", executions, ["id", "error"]);
const fail = statement<{ failed: string; now: number }>(sql`
  update ${executions} e
  set status = 'FAILURE', error = failed.error, ended_at = ${param("now")}, changed_at = now(), needs_cleanup = true,
    awaits = null, held = null, cancel_requested = false, undo_status = null
  from ${failures.rows} where e.id = failed.id`);

/** Ends locked executions that have never run. */
export async function failDelayed(
  tx: Database,
  rows: readonly Pick<typeof executions.$inferSelect, "id" | "error">[],
  now: number,
): Promise<void> {
  if (rows.length > 0) await fail(tx, { failed: failures.encode(rows), now });
}

import { type SQL, sql } from "drizzle-orm";
import type { UndoStatus } from "../../sdk/model/lifecycle.js";

/*
 * The lifecycle of an execution, as its row shows it. Every statement that asks about it uses the predicates below,
 * and `CONSTRAINTS` refuses any row that is in none of these states. `sdk/model/lifecycle.ts` has the predicates that
 * need only a summary.
 *
 * | State             | status     | Its row has          | It leaves the state when                                 |
 * |-------------------|------------|----------------------|----------------------------------------------------------|
 * | awaiting its copy | QUEUED     | awaits_fork_copy     | its origin has ended, and cleanup copies the journal     |
 * | delayed           | QUEUED     | awaits               | what it awaits has come: see `Awaited`                   |
 * | awaiting a slot   | QUEUED     | slot_queue           | admission gives it a slot, or its deadline passes        |
 * | ready             | QUEUED     | neither, no owner    | a server claims it, or its deadline passes               |
 * | claimed           | QUEUED     | owner                | its owner commits its first turn, or dies (ready)        |
 * | running           | RUNNING    | owner                | it is idle, ends, is handed back, or its owner dies      |
 * | idle              | WAITING    | owner                | it has work again, is parked, or its owner dies (parked) |
 * | parked            | WAITING    | no owner             | a server claims it, at wake_at or on wake_now            |
 * | awaiting a resume | ABORTED    | no continued_as_id   | it is resumed, retried or cancelled                      |
 * | finished          | any other, | ended_at             | retention deletes it                                     |
 * |                   | or ABORTED | and continued_as_id  |                                                          |
 *
 * A fork may await its copy and a slot at the same time. A live execution without an owner may also be held: no worker
 * has its graph, and it cannot move to another. No server claims it then, until a deploy or an upgrade. Three flags ask for work without changing the state:
 * - cancel_requested: its owner, or cleanup if it has none, ends it as CANCELLED.
 * - wake_now: there is news in its inbox or row. Its owner reads it or, if it is parked, a server claims it.
 * - needs_cleanup: it has ended, and its waits must be closed, its children cancelled and its parent told.
 *
 * An unfinished execution in any state may be paused: see `PauseState`. Its owner lets it go, and no server claims it. A
 * pause takes it out of its slot queue, and an unpause may put it in one, so one that is QUEUED may have run already.
 *
 * An execution that has finished may have an undo, whose state is in `undo_status`: see `StoredUndoStatus`.
 *
 * The predicates name columns without a table, so they apply to the innermost `executions` of a statement.
 */

/**
 * Why an execution is delayed. Cleanup deals with the last three, each of which then becomes the first.
 * - time: its `start_at`, if it has one. After that it goes to admission.
 * - predecessor: the end, and the undo, of the execution that it replaces or restarts (`awaited_id`).
 * - handover: the key and signals of the execution that continued as this one (`awaited_id`).
 * - key: it is a child, and has yet to be given its key.
 */
export type Awaited = "time" | "predecessor" | "handover" | "key";

/**
 * A cancel request may set `SKIPPED` or either of the two below while the execution is live. Otherwise its end sets it.
 * - DEFERRED: it was cancelled with a parent that is not undone yet, and may be continued. Callers see `PENDING`.
 * - HANDED_OVER: a fork has taken its undos over. Callers see none.
 */
export type StoredUndoStatus = UndoStatus | "DEFERRED" | "HANDED_OVER";

/**
 * An execution is paused if it was asked to be (`pause_requested`), or its workflow or its parent is. Whoever may have
 * changed that sets `UNCHECKED`, and the pause job works it out. Either value stops the execution.
 * - CHECKED: it is paused, its owner knows, and its children have been marked.
 */
export type PauseState = "UNCHECKED" | "CHECKED";

export const isLive: SQL = sql`ended_at is null`;
export const awaitsResume: SQL = sql`status = 'ABORTED' and continued_as_id is null`;
export const isUnfinished: SQL = sql`(${isLive} or (${awaitsResume}))`;
export const takesSignals: SQL = sql`continued_as_id is null and ${isUnfinished}`;

export const isPaused: SQL = sql`(paused is not null and ${isUnfinished})`;
const isPausedAtRest: SQL = sql`(paused is not null and owner is null)`;

/** One that has finished must lose its mark. An origin keeps it for the children that its successor has yet to adopt. */
export const needsPauseCheck: SQL = sql`(paused = 'UNCHECKED' or (paused is not null and ended_at is not null and status <> 'ABORTED' and continued_as_id is null))`;

/** It counts against the limits that servers and `setLimits` set. */
export const holdsServerSlot: SQL = sql`${isLive} and slot_queue is null and awaits is null and parent_id is null and not ${isPausedAtRest}`;

/** It counts against its workflow's `concurrency`. An aborted one does, because its children keep running. */
export const holdsKeyedSlot: SQL = sql`concurrency_key is not null and (slot_queue is null or inherits_slot) and awaits is null and ${isUnfinished}`;

/** It has continued as new, and its successor may not have its key and signals yet. */
export const isHandingOver: SQL = sql`(status = 'SUCCESS' and continued_as_id is not null and needs_cleanup)`;

/** If it has its key, no other execution may take that. Nor may one begin that replaces or restarts it. */
export const holdsKey: SQL = sql`(${isUnfinished} or ${isHandingOver} or coalesce(undo_status in ('PENDING', 'RUNNING', 'HELD'), false))`;

/** Null, and not false, if it has no undo. */
export const isUndoBlocked: SQL = sql`undo_status in ('FAILED', 'HELD')`;

/** The `undo_status` of the execution `e` when it finishes with this status. */
export function undoStatusAtEnd(status: SQL, undoId: SQL = sql`e.undo_id`): SQL {
  return sql`case when e.undo_status = 'HANDED_OVER' then e.undo_status
    when ${undoId} is not null and ${status} <> 'SUCCESS'
    then coalesce(e.undo_status, case when e.undo_is_manual and not e.cancel_requested then 'PENDING' else 'RUNNING' end) end`;
}

/** Nothing is writing its journal, or about to. */
export const isAtRest: SQL = sql`owner is null and not cancel_requested and not awaits_fork_copy`;
export const isHeld: SQL = sql`held is not null`;

/** A server that has its workflow's code may become its owner, once it is ready or due. */
export const isClaimable: SQL = sql`${isAtRest} and held is null and paused is null`;
export const isReady: SQL = sql`status = 'QUEUED' and owner is null and slot_queue is null and awaits is null and held is null and paused is null`;

/** `dueAt` orders the executions that have a wake-up. Those with news come before any timer. */
export const hasWakeup: SQL = sql`(wake_now or wake_at is not null) and held is null and not ${isPausedAtRest}`;
export const dueAt: SQL = sql`(case when wake_now then '-infinity' else wake_at end)`;

/** The assignment that tells an execution's owner, or any server if it is parked, that it has news. */
export const setWakeNow: SQL = sql`wake_now = (e.owner is not null or e.status = 'WAITING')`;

/** No timer of its own would start it, or end it at its deadline. All held executions are included, so that its index finds them. */
export const needsQueueTimer: SQL = sql`((status = 'QUEUED' and (deadline_at is not null or awaits is not null)) or ${isHeld})`;
export const queueTimerAt: SQL = sql`(case when paused is not null then null when awaits = 'time' then coalesce(start_at, created_at)
  when deadline_at is not null then greatest(deadline_at, grace_until) end)`;

export const isDebouncing: SQL = sql`debounce_id is not null and coalesce(awaits, slot_queue) is not null and not cancel_requested`;

export const awaitsCleanup: SQL = sql`awaits <> 'time'`;

/** The cleanup job has, or will have, something to do for it. */
export const concernsCleanup: SQL = sql`(cancel_requested or needs_cleanup or awaits_fork_copy or ${awaitsCleanup})`;

/** PostgreSQL prepares these again for every statement, so they are kept few and short. */
export const CONSTRAINTS: Readonly<Record<string, SQL>> = {
  executions_state: sql`case status
    when 'QUEUED' then ended_at is null and (owner is null or (slot_queue is null and awaits is null and not awaits_fork_copy))
    when 'RUNNING' then ended_at is null and owner is not null
    when 'WAITING' then ended_at is null and (owner is null or wake_at is null)
    else status = any('{SUCCESS,FAILURE,TIMED_OUT,CANCELLED,ABORTED}') and ended_at is not null and owner is null end`,
  executions_queued_only: sql`status = 'QUEUED' or (slot_queue is null and awaits is null and not awaits_fork_copy)`,
  executions_waiting_only: sql`status = 'WAITING' or wake_at is null`,
  executions_flags: sql`case when ended_at is null then not needs_cleanup and (held is null or owner is null)
    when status = 'ABORTED' then not (needs_cleanup or wake_now) and held is null
    else not wake_now and (not cancel_requested or status = 'SUCCESS' and continued_as_id is not null) and held is null end`,
  executions_root: sql`(parent_id is null) = (root_id is null)`,
};

import { and, inArray, isNull, type SQL, sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { hasDescendant } from "./descendants.js";
import { type ExecutionDetail, stateColumns } from "./executions.js";
import { type NewExecution, newExecutions } from "./insert-executions.js";
import { type JournalRow, rowSources } from "./journal.js";
import { awaitsResume, isLive, isUnfinished } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, journal, journalLinks, undoIdInOrder, undos, waits } from "./schema.js";
import { encodeTerms, insertTerms } from "./search-terms.js";
import { INPUT_REFERENCE, lockSharedData } from "./shared-values.js";

export function lockExecutions(tx: Database, ids: readonly string[]): Promise<ExecutionDetail[]> {
  return tx
    .select(stateColumns)
    .from(executions)
    .where(inArray(executions.id, [...ids]))
    .orderBy(executions.id)
    .for("no key update");
}

/** The forks of these executions that have not ended. */
export function listLiveForks(db: Database, originIds: readonly string[]): Promise<ExecutionDetail[]> {
  return db
    .select(stateColumns)
    .from(executions)
    .where(and(inArray(executions.originId, [...originIds]), isLive));
}

/** Whether any of these executions has a restart that stands beside it, rather than continuing it. */
export async function hasRestart(db: Database, originIds: readonly string[]): Promise<boolean> {
  const isRestart = and(inArray(executions.originId, [...originIds]), isNull(executions.firstId));
  return (await db.$count(executions, isRestart)) > 0;
}

/** Without an `input`, it shares its origin's, and joins its origin's family. */
export type NewFork = Omit<NewExecution, "input"> & { readonly input: NewExecution["input"] | null };

const insert = statement<{ fresh: string; terms: string }>(sql`
  with created as (
    insert into ${executions} (${newExecutions.columns})
    select ${newExecutions.selecting({
      input: sql`coalesce(fresh.input, case when origin.family_id is null then ${sql.raw(`'${INPUT_REFERENCE}'`)} else origin.input end)`,
      sharedBytes: sql`case when fresh.input is not null then null
        when origin.family_id is null then octet_length(origin.input) else origin.shared_bytes end`,
      familyId: sql`case when fresh.input is null then coalesce(origin.family_id, origin.id) end`,
      parsedInput: sql`case when fresh.input is null then origin.parsed_input else fresh.parsed_input end`,
    })}
    from ${newExecutions.rows} join ${executions} origin on origin.id = fresh.origin_id
    returning id, origin_id, first_id
  ), ${insertTerms}
  update ${executions} e set continued_as_id = created.id, changed_at = now() from created
  where e.id = created.origin_id and created.first_id is not null`);

/** Inserts forks, and marks the origins that they continue. */
export async function insertForks(tx: Database, forks: readonly NewFork[]): Promise<void> {
  await insert(tx, { fresh: newExecutions.encode(forks as NewExecution[]), terms: encodeTerms(forks) });
}

// NOT_NEEDED is reset, because the fork may continue that child, which then has work to undo.
const markHandedOver = statement<{ ids: readonly string[] }>(sql`
  with handed as (
  update ${executions} set undo_status = 'HANDED_OVER', owes_on_end = owes_on_end and not ${isUnfinished}, changed_at = now()
  where id = any(${param("ids")}::uuid[]) returning undo_id)
  update ${undos} set status = 'PENDING' where ${undoIdInOrder} = any(array(select undo_id from handed)) and status = 'NOT_NEEDED'`);

/** These locked executions are not to be undone, since forks take over their undos. Call it before those are inserted. */
export async function handOverUndos(tx: Database, ids: readonly string[]): Promise<void> {
  if (ids.length > 0) await markHandedOver(tx, { ids });
}

/**
 * The forks that await their copy, and whose origin has now ended. One that inherits a slot also waits for the
 * origin's descendants to stop.
 */
export function listForksToCopy(db: Database, limit: number): Promise<ExecutionDetail[]> {
  return db
    .select(stateColumns)
    .from(executions)
    .where(
      sql`awaits_fork_copy and (select ended_at from ${executions} origin where origin.id = ${executions}.origin_id) is not null
        and not (inherits_slot and ${hasDescendant(sql`${executions}.origin_id`, sql`d.owner is not null and d.cancel_requested`)})`,
    )
    .orderBy(executions.id)
    .limit(limit);
}

const forkRows = recordset("forks", executions, ["id", "forkedAtPosition", "keyScopes", "layout", "undoId"]);
const added = recordset("added", journal, [
  "executionId",
  "node",
  "position",
  "head",
  "entries",
  "sharedBytes",
]);

export interface CopiedNode {
  readonly node: number;
  /** The last position to keep. If null, the node begins anew and gets only its early signals. */
  readonly through: number | null;
  /** Whether the node will run again, and so needs its waits and signals. */
  readonly open: boolean;
  /** The signals that it took after this time are copied even without a key, so that a double submit is still seen. */
  readonly recentAfter?: number;
}

export type ForkCopy = RowOf<typeof forkRows> & {
  readonly nodes: readonly CopiedNode[];
  /** Rows that follow the copied ones. */
  readonly added: readonly JournalRow[];
};

const originSources = rowSources(sql`kept.origin_id`, sql`array[kept.node]`);
const inSource = (through: SQL): SQL => sql`execution_id = sources.source_id and node = sources.node
  and position > sources.after and position <= least(sources.through, ${through})`;

const copy = statement<{ forks: string; nodes: string; added: string }>(sql`
  with target as (
    update ${executions} e
    set awaits_fork_copy = false, forked_at_position = forks.forked_at_position, key_scopes = forks.key_scopes,
        layout = forks.layout, undo_id = forks.undo_id, inbox_count = e.inbox_count + origin.inbox_count
    from ${forkRows.rows}, ${executions} origin
    where e.id = forks.id and e.awaits_fork_copy and origin.id = e.origin_id
    returning e.id, e.origin_id, e.first_id is not null as continues, origin.ended_at, e.inbox_count - origin.inbox_count as own_count
  ), kept as (
    select target.*, k.* from target cross join lateral
      jsonb_to_recordset((select ${param("nodes")}::text::jsonb) -> target.id::text) as k(node smallint, through bigint, open boolean, "recentAfter" double precision)
  ), last as (
    select kept.id, kept.origin_id, j.* from kept cross join lateral (
      select own.* from ${originSources} cross join lateral (
        select node, position, head, entries, shared_bytes from ${journal} where ${inSource(sql`kept.through`)}
        order by position desc limit 1) own
      order by position desc limit 1) j
    where kept.through is not null
  ), copied as (
    insert into ${journal} (${added.columns})
    select id, node, position, head, entries, shared_bytes from last
    union all select * from ${added.rows} where execution_id in (select id from target)
  ), linked as (
    insert into ${journalLinks} (execution_id, node, source_id, after, through)
    select kept.id, kept.node, sources.source_id, span.first - 1, span.last
    from last kept cross join lateral ${originSources} cross join lateral (
      select min(position) as first, max(position) as last from ${journal} where ${inSource(sql`kept.position - 1`)}) span
    where span.last is not null
  ), reopened as (
    insert into ${waits} (execution_id, id, namespace, workflow_id, node, node_id, name, names, decisions, message, since, expires_at)
    select kept.id, w.id, w.namespace, w.workflow_id, w.node, w.node_id, w.name, w.names, w.decisions, w.message, w.since, w.expires_at
    from kept join ${waits} w on w.execution_id = kept.origin_id and w.node = kept.node
    where kept.open and kept.through is not null and not w.answered
  ), closed as (
    update ${waits} w set open = false from target
    where w.execution_id = target.origin_id and target.continues and ${unindexed(sql`w.open`)}
  ), sent as (
    select i.*, kept.id as fork_id, kept.own_count, kept.open or (i.any_node and i.subject_id is null) as open, kept.continues,
      case when not i.taken and i.expires_at > kept.ended_at
        then i.expires_at - greatest(kept.ended_at, i.sent_at) end as time_left
    from kept join ${inbox} i on i.execution_id = kept.origin_id and i.node = kept.node
    where case when kept.through is null then not i.taken and i.subject_id is null
      else not i.taken or i.idempotency_key is not null or i.sent_at > kept."recentAfter" end
      -- It was sent again, and another execution with the same key has used it.
      and (i.taken or i.subject_id is not null or not exists (
        select from ${inbox} again where again.series_key = i.series_key and again.taken and again.sent_at > i.sent_at))
  ), passed as (
    update ${inbox} i set passed_on = true from sent
    where (i.execution_id, i.number) = (sent.execution_id, sent.number) and sent.continues and sent.open and not sent.taken)
  -- An early signal's time does not count from the origin's end until the fork begins to run.
  insert into ${inbox} (execution_id, number, kind, node, name, any_node, subject_id, content, idempotency_key, series_key,
    sent_at, expires_at, keep_ms, taken)
  select fork_id, own_count + number, kind, node, name, any_node, subject_id, content, idempotency_key,
    case when open and not taken then series_key end, sent_at,
    case when time_left is null then expires_at end, coalesce(time_left, keep_ms), taken or not open
  from sent`);

/** Gives each fork what it keeps of its origin's journal, waits and inbox, unless that has been done. */
export async function copyToForks(tx: Database, copies: readonly ForkCopy[]): Promise<void> {
  await lockSharedData(tx, "add");
  await copy(tx, {
    forks: forkRows.encode(copies),
    nodes: JSON.stringify(Object.fromEntries(copies.map(({ id, nodes }) => [id, nodes]))),
    added: added.encode(copies.flatMap((each) => each.added)),
  });
}

/** The executions that await a resume and are not being cancelled, oldest first. */
export function listAwaitingResume(
  db: Database,
  search: { definitionIds: readonly number[]; maxCrashes: number; after: string; limit: number },
): Promise<ExecutionDetail[]> {
  return db
    .select(stateColumns)
    .from(executions)
    .where(sql`${awaitsResume} and not cancel_requested and id > ${search.after}
      and crash_count < ${search.maxCrashes} and definition_id = any(${param("definitionIds")}::integer[])`)
    .orderBy(executions.id)
    .limit(search.limit)
    .execute({ definitionIds: search.definitionIds });
}

export async function setCrashCount(db: Database, ids: readonly string[], crashCount: number): Promise<void> {
  await db
    .update(executions)
    .set({ crashCount })
    .where(inArray(executions.id, [...ids]));
}

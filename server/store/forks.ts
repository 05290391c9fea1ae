import { and, inArray, isNull, sql } from "drizzle-orm";
import { type Database, given, statement, still } from "./database.js";
import { hasDescendant } from "./descendants.js";
import { type ExecutionDetail, stateColumns } from "./executions.js";
import type { JournalRow } from "./journal.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, journal, waits } from "./schema.js";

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
    .where(and(inArray(executions.originId, [...originIds]), isNull(executions.endedAt)));
}

/** Whether any of these executions has a restart that runs beside it, rather than continuing it. */
export async function hasRestart(db: Database, originIds: readonly string[]): Promise<boolean> {
  const isRestart = and(inArray(executions.originId, [...originIds]), isNull(executions.firstId));
  return (await db.$count(executions, isRestart)) > 0;
}

const link = statement<{ ids: readonly string[] }>(sql`
  with forked as (select id, origin_id, first_id from ${executions} where id = any(${given("ids")}::uuid[])),
  continued as (
    update ${executions} e set continued_as = forked.id, changed_at = now() from forked
    where e.id = forked.origin_id and forked.first_id is not null)
  update ${executions} e set input = origin.input, parsed_input = origin.parsed_input
  from forked join ${executions} origin on origin.id = forked.origin_id
  where e.id = forked.id and e.input = ''`);

/** Marks the origins that these new executions continue, and gives its origin's input to each that has none. */
export async function linkForks(tx: Database, ids: readonly string[]): Promise<void> {
  await link(tx, { ids });
}

/** Forks that have yet to be given the journal of an origin that has ended. One that inherits a slot also waits for the origin's descendants to stop. */
export function listHeirs(db: Database, limit: number): Promise<ExecutionDetail[]> {
  return db
    .select(stateColumns)
    .from(executions)
    .where(
      sql`inherited is null and (select ended_at from ${executions} origin where origin.id = ${executions}.origin_id) is not null
        and not (inherits_slot is true and ${hasDescendant(sql`${executions}.origin_id`, sql`d.owner is not null and d.cancel_requested`)})`,
    )
    .orderBy(executions.id)
    .limit(limit);
}

const heirs = recordset("heirs", executions, ["id", "inherited", "epochs"]);

export type Inheritance = RowOf<typeof heirs> & {
  /**
   * The nodes to copy, each up to a position. An `open` one will run, and gets its waits and signals too. One with
   * position 0 begins anew, and gets only the signals that were kept for it.
   */
  readonly kept: readonly { readonly node: number; readonly through: number; readonly open: boolean }[];
  /** Rows that follow the copied ones. */
  readonly added: readonly JournalRow[];
};

const added = recordset("added", journal, ["executionId", "node", "position", "head", "entries"]);

const copy = statement<{ heirs: string; kept: string; added: string }>(sql`
  with heir as (
    update ${executions} e set inherited = heirs.inherited, epochs = heirs.epochs, mail = e.mail + origin.mail
    from ${heirs.rows}, ${executions} origin
    where e.id = heirs.id and e.inherited is null and origin.id = e.origin_id
    returning e.id, e.origin_id, e.first_id is not null as continues, origin.ended_at
  ), kept as (
    select k.*, heir.origin_id, heir.ended_at, heir.continues
    from heir join json_each(${given("kept")}::text::json) as lists on lists.key = heir.id::text
    cross join lateral (
      select heir.id, * from json_to_recordset(lists.value) as r(node smallint, through bigint, open boolean)) k
  ), copied as (
    insert into ${journal} (${added.columns})
    select kept.id, j.node, j.position, j.head, j.entries
    from kept join ${journal} j on j.execution_id = kept.origin_id and j.node = kept.node and j.position <= kept.through
    union all select * from ${added.rows} where execution_id in (select id from heir)
  ), reopened as (
    insert into ${waits} (execution_id, id, namespace, workflow_id, node, node_id, name, decisions, message, since, expires_at)
    select kept.id, w.id, w.namespace, w.workflow_id, w.node, w.node_id, w.name, w.decisions, w.message, w.since, w.expires_at
    from kept join ${waits} w on w.execution_id = kept.origin_id and w.node = kept.node
    where kept.open and kept.through > 0 and not w.answered
  ), closed as (
    update ${waits} w set open = false from heir
    where w.execution_id = heir.origin_id and heir.continues and ${still(sql`w.open`)}
  ), mail as (
    select i.*, kept.id as heir_id, kept.open, kept.continues,
      case when not i.taken and i.expires_at > kept.ended_at
        then i.expires_at - greatest(kept.ended_at, i.sent_at) end as time_left
    from kept join ${inbox} i on i.execution_id = kept.origin_id and i.node = kept.node
    where case when kept.through > 0 then not i.taken or i.idempotency_key is not null
      else not i.taken and i.subject is null end
  ), passed as (
    update ${inbox} i set passed_on = true from mail
    where (i.execution_id, i.number) = (mail.execution_id, mail.number) and mail.continues and mail.open and not mail.taken)
  -- A kept signal's time stands still from the origin's end until the fork begins to run.
  insert into ${inbox} (execution_id, number, kind, node, subject, content, idempotency_key, sent_at, expires_at, keep_ms, taken)
  select heir_id, number, kind, node, subject, content, idempotency_key, sent_at,
    case when time_left is null then expires_at end, coalesce(time_left, keep_ms), taken or not open
  from mail`);

/** Copies what each fork keeps of its origin, unless that has been done. */
export async function inherit(db: Database, inheritances: readonly Inheritance[]): Promise<void> {
  await copy(db, {
    heirs: heirs.encode(inheritances),
    kept: JSON.stringify(Object.fromEntries(inheritances.map((each) => [each.id, each.kept]))),
    added: added.encode(inheritances.flatMap((each) => each.added)),
  });
}

/** Aborted executions that nobody has resumed or given up, oldest first. */
export function listAborted(
  db: Database,
  search: { definitionIds: readonly number[]; maxStalls: number; after: string; limit: number },
): Promise<ExecutionDetail[]> {
  return db
    .select(stateColumns)
    .from(executions)
    .where(sql`status = 'ABORTED' and continued_as is null and not cancel_requested and id > ${search.after}
      and stalls < ${search.maxStalls} and definition_id = any(${given("definitionIds")}::integer[])`)
    .orderBy(executions.id)
    .limit(search.limit)
    .execute({ definitionIds: search.definitionIds });
}

/** Records that an execution was aborted too often to be resumed without being asked. */
export async function markStalled(db: Database, ids: readonly string[], stalls: number): Promise<void> {
  await db
    .update(executions)
    .set({ stalls })
    .where(inArray(executions.id, [...ids]));
}

const selectAbortedDescendants = statement<
  { ids: readonly string[] },
  { id: string; ancestorId: string }
>(sql`
  with recursive above as (
    select id, parent_id as ancestor_id from ${executions}
    where status = 'ABORTED' and continued_as is null and parent_id is not null
    union all
    select above.id, e.parent_id from above join ${executions} e on e.id = above.ancestor_id
    where e.ended_at is null and e.parent_id is not null)
  select id, ancestor_id as "ancestorId" from above where ancestor_id = any(${given("ids")}::uuid[])`);

/** The descendants of these executions that were aborted and await a resume. It climbs from those, which are few. */
export function listAbortedDescendants(
  db: Database,
  ids: readonly string[],
): Promise<{ id: string; ancestorId: string }[]> {
  return selectAbortedDescendants(db, { ids });
}

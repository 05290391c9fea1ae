import { sql } from "drizzle-orm";
import type { ExecutionStatus } from "../../sdk/model/lifecycle.js";
import { type CommandRow, insertRecorded, recordedCommands } from "./commands.js";
import { type Database, param, statement, unindexed } from "./database.js";
import { answerIn, type InboxRow } from "./inbox.js";
import { isUnfinished, setWakeNow, takesSignals } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, waits } from "./schema.js";

export interface SignalLookup {
  readonly executionId: string;
  readonly name: string;
  /** The nodes that wait for the signal's name. */
  readonly nodes: readonly number[];
  /** Those that did before a move. */
  readonly retiredNodes: readonly number[];
  readonly waitId: string | null;
  readonly idempotencyKey: string | null;
}

export interface SignalNodeState {
  readonly node: number;
  /** The oldest open waits: one more than the execution has early signals, since each of those may answer one. */
  readonly waits: readonly { readonly id: string; readonly since: number }[];
  readonly hasNamedWait: boolean;
  readonly lastSignalAt: number | null;
}

export type EarlySignal = Pick<InboxRow, "node" | "name" | "anyNode" | "expiresAt">;

/** All that a sender needs in order to decide where a signal goes, as of one moment. */
export interface SignalSnapshot {
  readonly inboxCount: number;
  /** As stored. It changes with each move to another graph. */
  readonly layout: string | null;
  readonly status: ExecutionStatus;
  readonly takesSignals: boolean;
  readonly earlySignals: readonly EarlySignal[];
  /** The size of the signals that no wait has taken yet: the early ones, and those that have answered a wait. */
  readonly untakenBytes: { readonly early: number; readonly answers: number };
  readonly nodes: readonly SignalNodeState[];
  /** The last signal that was sent to these nodes with the same idempotency key. */
  readonly earlier: Pick<typeof inbox.$inferSelect, "subjectId" | "expiresAt" | "taken"> | null;
}

const earlySignals = sql`${inbox} where execution_id = e.id and not taken and subject_id is null`;
const hasName = sql`coalesce(name = ${param("name")}, true)`;

// `number + 0` keeps the planner on the index of keys. With the index of numbers it would read the whole inbox.
const selectSnapshot = statement<SignalLookup, SignalSnapshot>(sql`
  select e.inbox_count as "inboxCount", e.layout, e.status, ${takesSignals} and not e.cancel_requested as "takesSignals",
    early.list as "earlySignals",
    (select json_build_object(
       'early', coalesce(sum(octet_length(content)) filter (where subject_id is null), 0),
       'answers', coalesce(sum(octet_length(content)) filter (where subject_id is not null), 0))
     from ${inbox} where execution_id = e.id and not taken) as "untakenBytes",
    (select json_build_object('subjectId', subject_id, 'expiresAt', expires_at, 'taken', taken) from ${inbox}
     where execution_id = e.id and idempotency_key = ${param("idempotencyKey")} and ${hasName}
       and node = any(${param("nodes")}::smallint[] || ${param("retiredNodes")}::smallint[])
     order by number + 0 desc limit 1) as earlier,
    (select coalesce(json_agg(json_build_object(
      'node', n.node,
      'waits', (select coalesce(json_agg(oldest order by id), '[]') from (
        select id, since from ${waits} where execution_id = e.id and node = n.node and open
        order by id limit json_array_length(early.list) + 1) oldest),
      'hasNamedWait', exists (
        select from ${waits} where execution_id = e.id and node = n.node and id = ${param("waitId")}::uuid and open),
      'lastSignalAt', (
        select sent_at from ${inbox} where execution_id = e.id and node = n.node and kind = 'signal' and ${hasName}
        order by number desc limit 1))), '[]')
     from unnest(${param("nodes")}::smallint[]) as n(node)) as nodes
  from ${executions} e cross join lateral (
    select coalesce(json_agg(json_build_object(
      'node', node, 'name', name, 'anyNode', any_node, 'expiresAt', expires_at) order by number), '[]') as list
    from ${earlySignals}) early
  where e.id = ${param("executionId")}`);

export async function readSignalSnapshot(
  db: Database,
  lookup: SignalLookup,
): Promise<SignalSnapshot | undefined> {
  const [snapshot] = await selectSnapshot(db, { ...lookup, name: JSON.stringify(lookup.name) });
  for (const early of snapshot?.earlySignals ?? []) early.name = JSON.parse(early.name ?? "null");
  return snapshot;
}

/** A signal that another execution of the same series has used, or may still use. */
export type EarlierInSeries = Pick<typeof inbox.$inferSelect, "executionId" | "subjectId" | "expiresAt">;

interface SeriesLookup {
  readonly seriesKey: string;
  readonly executionId: string;
  /** If given, only the executions of the line that begins with this one count, with their descendants if it is a root. */
  readonly firstId: string | null;
}

const selectInSeries = statement<SeriesLookup, EarlierInSeries>(sql`
  select i.execution_id as "executionId", i.subject_id as "subjectId", i.expires_at as "expiresAt"
  from ${inbox} i where series_key = ${param("seriesKey")} and execution_id <> ${param("executionId")}
    and (select (i.taken or ${isUnfinished}) and coalesce(${param("firstId")}::uuid in (coalesce(first_id, id), coalesce(root_id, id)), true)
         from ${executions} where id = i.execution_id)
  limit 1`);

export async function findInSeries(db: Database, lookup: SeriesLookup): Promise<EarlierInSeries | undefined> {
  return (await selectInSeries(db, lookup))[0];
}

const sent = recordset("sent", inbox, [
  "executionId",
  "number",
  "kind",
  "node",
  "name",
  "anyNode",
  "subjectId",
  "content",
  "idempotencyKey",
  "seriesKey",
  "sentAt",
  "expiresAt",
  "keepMs",
]);

const isEarly = sql`${param("isEarly")}::boolean`;
const oldestWait = sql`select id from ${waits}
  where execution_id = sent.execution_id and node = sent.node and open and not ${isEarly} order by id limit 1`;

const guarded = sql`new_row as (
    select ${sent.selecting({ subjectId: sql`coalesce(subject_id, (${oldestWait})) as subject_id` })} from ${sent.rows}),
  target as (
    select id from ${executions}
    where id = (select execution_id from new_row where ${isEarly} or subject_id is not null)
      and inbox_count = (select number - 1 from new_row) and ${takesSignals}
    for no key update),
  answered as (
    update ${waits} set open = false, answered = true, answer = ${param("answer")}
    where execution_id = (select id from target) and node = (select node from new_row)
      and id = (select subject_id from new_row) and open returning id),
  woken as (
    update ${executions} e set inbox_count = inbox_count + 1, ${setWakeNow},
      -- Not a sum, which would keep growing while the owner takes signals without writing this row.
      pending_bytes = greatest(pending_bytes, ${param("untakenBytes")}::bigint + (select octet_length(content) from new_row))
    where id = (select id from target) and (${isEarly} or exists (select from answered))
    returning id)`;
const insertRow = sql`insert into ${inbox} (${sent.columns}) select new_row.* from new_row, woken
  returning subject_id as "subjectId"`;

type Sending = { sent: string; answer: string; isEarly: boolean; untakenBytes: number };
type Stored = Pick<RowOf<typeof sent>, "subjectId">;

const insertAlone = statement<Sending, Stored>(sql`with ${guarded} ${insertRow}`);
const insertWithCommand = statement<Sending & { recorded: string }, Stored>(sql`
  with ${guarded}, record as (${insertRecorded} where exists (select from woken)) ${insertRow}`);

/**
 * Stores a signal. Unless it is early, it closes the wait that it names, or else the node's oldest.
 * It returns undefined and writes nothing unless this is the execution's next inbox row, the execution takes signals and
 * the wait is still open. So exactly one of racing senders wins, although none holds a lock between its read and its
 * write. `command` is recorded with it.
 */
export async function sendToInbox(
  db: Database,
  row: RowOf<typeof sent>,
  { command, ...sending }: Omit<Sending, "sent" | "answer"> & { command?: CommandRow },
): Promise<Stored | undefined> {
  const values = { sent: sent.encode([row]), answer: JSON.stringify(answerIn(row)), ...sending };
  const inserted = await (command
    ? insertWithCommand(db, { ...values, recorded: recordedCommands.encode([command]) })
    : insertAlone(db, values));
  return inserted[0];
}

export interface Timeouts {
  readonly executionId: string;
  readonly inboxCount: number;
  readonly node: number;
  readonly waitIds: readonly string[];
  readonly now: number;
}

const insertTimeouts = statement<Timeouts, object>(sql`
  with target as (
    select id, inbox_count from ${executions}
    where id = ${param("executionId")} and inbox_count = ${param("inboxCount")} and ${takesSignals} for no key update),
  answered as (
    update ${waits} set open = false, answered = true
    where execution_id = (select id from target) and node = ${param("node")} and id = any(${param("waitIds")}::uuid[])
      and ${unindexed(sql`open`)} returning id, node),
  woken as (
    update ${executions} e set inbox_count = inbox_count + (select count(*) from answered), ${setWakeNow}
    where id = (select id from target) and exists (select from answered)),
  sent as (
    insert into ${inbox} (execution_id, number, kind, node, subject_id, sent_at)
    select target.id, inbox_count + row_number() over (order by answered.id), 'timeout', node, answered.id, ${param("now")}
    from target, answered)
  select from target`);

/** The same for the time-outs of those waits that are still open. Returns false if the inbox has changed. */
export async function sendTimeouts(db: Database, timeouts: Timeouts): Promise<boolean> {
  return (await insertTimeouts(db, timeouts)).length > 0;
}

export type UnusedSignal = Pick<
  typeof inbox.$inferSelect,
  "executionId" | "number" | "kind" | "node" | "name" | "content"
>;

/** The signals that these executions were sent and have neither used, dropped nor passed to a successor, and the refusals
 * that they have not recorded. Only those have a `content`. */
export function listUnusedSignals(db: Database, ids: readonly string[]): Promise<UnusedSignal[]> {
  return db
    .select({
      executionId: inbox.executionId,
      number: inbox.number,
      kind: inbox.kind,
      node: inbox.node,
      name: inbox.name,
      content: sql`case when kind = 'refusal' then content end`.mapWith(inbox.content),
    })
    .from(inbox)
    .where(
      sql`execution_id = any(${param("ids")}::uuid[]) and not taken and not passed_on and kind in ('signal', 'refusal')`,
    )
    .orderBy(inbox.number)
    .execute({ ids });
}

import { type SQL, sql } from "drizzle-orm";
import { type CommandRow, insertRecorded, recordedCommands } from "./commands.js";
import { type Database, given, statement } from "./database.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, waits } from "./schema.js";
import { takesSignals } from "./waits.js";

export type Mail = Pick<
  typeof inbox.$inferSelect,
  "number" | "kind" | "node" | "subject" | "content" | "sentAt" | "expiresAt" | "keepMs"
>;

/** All from one snapshot, so `mail` counts exactly what was read. */
export interface Inbox {
  readonly mail: number;
  readonly cancelRequested: boolean;
  readonly pending: readonly Mail[];
}

type StoredMail = Omit<Mail, "content"> & { readonly content: string | null };

/** An execution's mail that has not been taken, past a number. */
export function pendingMail(executionId: SQL, after: SQL): SQL {
  return sql`(select coalesce(json_agg(pending order by number), '[]') from (
    select number, kind, node, subject, content, sent_at as "sentAt", expires_at as "expiresAt", keep_ms as "keepMs"
    from ${inbox}
    where execution_id = ${executionId} and number > ${after} and not taken) pending)`;
}

export function parseMail(stored: readonly StoredMail[]): Mail[] {
  return stored.map((mail) => ({
    ...mail,
    content: mail.content === null ? null : JSON.parse(mail.content),
  }));
}

const selectInboxes = statement<{ requests: string }, Omit<Inbox, "pending"> & { pending: StoredMail[] }>(sql`
  select coalesce(e.mail, 0) as mail, coalesce(e.cancel_requested, false) as "cancelRequested",
    ${pendingMail(sql`e.id`, sql`r.after`)} as pending
  from rows from (json_to_recordset(${given("requests")}::text::json) as (id uuid, after integer)) with ordinality r
  left join ${executions} e on e.id = r.id order by r.ordinality`);

/** One for each request, in order. */
export async function readInboxes(
  db: Database,
  requests: readonly { id: string; after: number }[],
): Promise<Inbox[]> {
  const rows = await selectInboxes(db, { requests: JSON.stringify(requests) });
  return rows.map((row) => ({ ...row, pending: parseMail(row.pending) }));
}

export interface SignalQuestion {
  readonly executionId: string;
  /** The nodes that wait for the signal's name. */
  readonly nodes: readonly number[];
  readonly waitId: string | null;
  readonly idempotencyKey: string | null;
}

export interface SignalledNode {
  readonly node: number;
  /** The oldest open waits: one more than the node keeps signals, since each of those is due to one. */
  readonly waits: readonly { readonly id: string; readonly since: number }[];
  readonly hasNamedWait: boolean;
  readonly kept: readonly { readonly expiresAt: number | null }[];
  readonly lastSignalAt: number | null;
}

/** What a sender decides on, from one snapshot. */
export interface SignalScene {
  readonly mail: number;
  readonly takesSignals: boolean;
  readonly keptCount: number;
  readonly nodes: readonly SignalledNode[];
  /** The last signal that was sent to these nodes with the same idempotency key. */
  readonly earlier: Pick<typeof inbox.$inferSelect, "subject" | "expiresAt" | "taken"> | null;
}

const keptSignals = sql`${inbox} where execution_id = e.id and not taken and subject is null`;

// `number + 0` keeps the planner on the index of keys. That of numbers would have it read the whole inbox.
const selectScene = statement<SignalQuestion, SignalScene>(sql`
  select e.mail, ${takesSignals} and not e.cancel_requested as "takesSignals",
    (select count(*) from ${keptSignals}) as "keptCount",
    (select json_build_object('subject', subject, 'expiresAt', expires_at, 'taken', taken) from ${inbox}
     where execution_id = e.id and idempotency_key = ${given("idempotencyKey")} and node = any(${given("nodes")}::smallint[])
     order by number + 0 desc limit 1) as earlier,
    (select coalesce(json_agg(json_build_object(
      'node', n.node,
      'kept', kept.list,
      'waits', (select coalesce(json_agg(oldest order by id), '[]') from (
        select id, since from ${waits} where execution_id = e.id and node = n.node and open
        order by id limit json_array_length(kept.list) + 1) oldest),
      'hasNamedWait', exists (
        select from ${waits} where execution_id = e.id and node = n.node and id = ${given("waitId")}::uuid and open),
      'lastSignalAt', (
        select sent_at from ${inbox} where execution_id = e.id and node = n.node and kind = 'signal'
        order by number desc limit 1))), '[]')
     from unnest(${given("nodes")}::smallint[]) as n(node)
     cross join lateral (
       select coalesce(json_agg(json_build_object('expiresAt', expires_at) order by number), '[]') as list
       from ${keptSignals} and node = n.node) kept) as nodes
  from ${executions} e where e.id = ${given("executionId")}`);

export async function readSignalScene(
  db: Database,
  question: SignalQuestion,
): Promise<SignalScene | undefined> {
  return (await selectScene(db, question))[0];
}

const sent = recordset("sent", inbox, [
  "executionId",
  "number",
  "kind",
  "node",
  "subject",
  "content",
  "idempotencyKey",
  "sentAt",
  "expiresAt",
  "keepMs",
]);

export type NewMail = RowOf<typeof sent>;

/** The assignment that tells the owner of the execution `e`, or any server if it is parked, that it has mail. */
export const wake = sql`wake_at = case when e.owner is not null or e.status = 'WAITING' then 0 end`;

const delivery = sql`letter as (select * from ${sent.rows}),
  addressee as (
    select id from ${executions} e
    where id = (select execution_id from letter) and mail = (select number - 1 from letter) and ${takesSignals}
    for no key update),
  answered as (
    update ${waits} set open = false, answered = true
    where execution_id = (select id from addressee) and node = (select node from letter)
      and id = (select subject from letter) and open returning id),
  woken as (
    update ${executions} e set mail = mail + 1, ${wake}
    where id = (select id from addressee) and ((select subject is null from letter) or exists (select from answered))
    returning id)`;
const insertLetter = sql`insert into ${inbox} (${sent.columns}) select letter.* from letter, woken returning number`;

const insertMail = statement<{ sent: string }, object>(sql`with ${delivery} ${insertLetter}`);
const insertRecordedMail = statement<{ sent: string; recorded: string }, object>(sql`
  with ${delivery}, record as (${insertRecorded} where exists (select from woken)) ${insertLetter}`);

/**
 * Sends a signal or a time-out, closing the wait that it answers. It does nothing, and says so, unless this is
 * the execution's next mail and the wait is still open: of racing senders exactly one wins, and none holds a lock
 * while it thinks. `command` is recorded if, and only if, the mail is sent.
 */
export async function sendMail(db: Database, mail: NewMail, command?: CommandRow): Promise<boolean> {
  const values = { sent: sent.encode([mail]) };
  const rows = await (command
    ? insertRecordedMail(db, { ...values, recorded: recordedCommands.encode([command]) })
    : insertMail(db, values));
  return rows.length > 0;
}

export interface UnusedSignal {
  readonly executionId: string;
  readonly number: number;
  readonly node: number;
}

const selectUnused = statement<{ ids: readonly string[] }, UnusedSignal>(sql`
  select execution_id as "executionId", number, node from ${inbox}
  where execution_id = any(${given("ids")}::uuid[]) and not taken and passed_on is null and kind = 'signal'
  order by number`);

/** The signals that these executions were sent and have neither used, dropped nor passed to a successor. */
export function listUnusedSignals(db: Database, ids: readonly string[]): Promise<UnusedSignal[]> {
  return selectUnused(db, { ids });
}

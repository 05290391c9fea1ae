import { eq, type SQL, sql } from "drizzle-orm";
import { type Database, param, statement, WORK_NOTIFICATION } from "./database.js";
import { isLive, setWakeNow } from "./lifecycle.js";
import { executions, inbox, sentSignals } from "./schema.js";
import { isSameTransaction, userStatement } from "./user-transaction.js";

export type SentSignal = Pick<typeof sentSignals.$inferSelect, "id" | "target" | "request">;

export const sendInTransaction = userStatement<SentSignal, number>(
  sql`sent as (
    insert into ${sentSignals} (id, target, request)
    select ${param("id")}::text::uuid, ${param("target")}::text, ${param("request")}::text where ${isSameTransaction} returning 1)`,
  sql`select count(${WORK_NOTIFICATION}) from sent`,
);

export async function insertSentSignal(db: Database, signal: SentSignal): Promise<void> {
  await db.insert(sentSignals).values(signal);
}

export const isUnclaimed: SQL = sql`coalesce(claimed_until < now(), true)`;
const claimedFor = sql`claimed_until = now() + ${param("forMs")}::integer * interval '1 millisecond'`;

const claim = statement<{ limit: number; forMs: number }, { id: string; bytes: number }>(sql`
  update ${sentSignals} set ${claimedFor} where id = any(array(
    select id from ${sentSignals} s
    where ${isUnclaimed} and not exists (select from ${sentSignals} where target = s.target and id < s.id)
    order by id limit ${param("limit")} for no key update skip locked))
  returning id, octet_length(request) as bytes`);

/** Claims the first signal of each target. */
export function claimSentSignals(
  db: Database,
  limit: number,
  forMs: number,
): Promise<{ id: string; bytes: number }[]> {
  return claim(db, { limit, forMs });
}

const postpone = statement<{ id: string; forMs: number }>(
  sql`update ${sentSignals} set ${claimedFor} where id = ${param("id")}`,
);

export async function postponeSentSignal(db: Database, id: string, forMs: number): Promise<void> {
  await postpone(db, { id, forMs });
}

export async function readSentSignal(db: Database, id: string): Promise<string | undefined> {
  return (
    await db.select({ request: sentSignals.request }).from(sentSignals).where(eq(sentSignals.id, id))
  )[0]?.request;
}

export interface Refusal {
  readonly executionId: string | null;
  readonly name: string;
  readonly code: string;
  readonly message: string;
  readonly now: number;
}

const finish = statement<
  { id: string; executionId: string | null; name: string; content: string; now: number },
  object
>(sql`
  with routed as (delete from ${sentSignals} where id = ${param("id")} returning id), told as (
    update ${executions} e set inbox_count = inbox_count + 1, ${setWakeNow} and ${isLive}
    where id = ${param("executionId")}::uuid and exists (select from routed) returning id, inbox_count
  ), refused as (
    insert into ${inbox} (execution_id, number, kind, name, subject_id, content, sent_at)
    select told.id, inbox_count, 'refusal', ${param("name")}, routed.id, ${param("content")}, ${param("now")} from told, routed)
  select from routed`);

/** Deletes a signal that has been routed, and puts any refusal in its execution's inbox. Returns false if another server did. */
export async function finishSentSignal(db: Database, id: string, refusal?: Refusal): Promise<boolean> {
  const { executionId = null, name = "", code, message, now = 0 } = refusal ?? {};
  const content = JSON.stringify({ decision: code, data: message, by: null });
  return (await finish(db, { id, executionId, name: JSON.stringify(name), content, now })).length > 0;
}

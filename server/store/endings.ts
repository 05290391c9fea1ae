import { sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { endings, executions, servers } from "./schema.js";

export type EndingRow = Pick<typeof endings.$inferSelect, "executionId" | "onEndAttempts" | "crashCount">;

/** A server's claim on an ending. What it writes counts only while that stands. */
export interface EndingClaim {
  readonly executionId: string;
  readonly serverId: string;
}

/** From this `crashCount` on, an ending runs alone and counts a crash before it begins, so that no other is blamed for it. */
export const SOLO_FROM = 2;

export const isClaimed = sql`execution_id = ${param("executionId")} and owner = ${param("serverId")}`;

interface Wanted {
  readonly serverId: string;
  readonly definitionIds: readonly number[];
  /** Those that it is working on. Any other that it owns is from a claim whose answer was lost. */
  readonly knownIds: readonly string[];
  readonly limit: number;
  readonly now: number;
}

// The lock on the lease makes a revocation wait for this claim, and so release it.
const claim = statement<Wanted, EndingRow>(sql`
  update ${endings} e set owner = ${param("serverId")}, due_at = null
  where execution_id = any(array(
    select execution_id from ${endings}
    where owner is null and due_at <= ${param("now")} and definition_id = any(${param("definitionIds")}::integer[])
      and execution_id <> all(${param("knownIds")}::uuid[])
      and exists (select from ${servers} where id = ${param("serverId")} for key share)
    order by due_at limit ${param("limit")} for no key update skip locked))
  returning execution_id as "executionId", on_end_attempts as "onEndAttempts", crash_count as "crashCount"`);

export function claimEndings(db: Database, wanted: Wanted): Promise<EndingRow[]> {
  return claim(db, wanted);
}

const reclaim = statement<Pick<Wanted, "serverId" | "knownIds" | "now">>(sql`
  update ${endings} set owner = null, due_at = ${param("now")}
  where owner = ${param("serverId")} and execution_id <> all(${param("knownIds")}::uuid[])`);

/** For after a claim whose answer was lost. */
export async function releaseUnknown(
  db: Database,
  wanted: Pick<Wanted, "serverId" | "knownIds" | "now">,
): Promise<void> {
  await reclaim(db, wanted);
}

/** What is left to do. With neither a time nor a hold, that is nothing. */
export interface Remainder {
  readonly dueAt: number | null;
  readonly isHeld: boolean;
}

const release = statement<EndingClaim & Remainder>(sql`
  with deleted as (
    delete from ${endings} where ${isClaimed} and due_at is null and on_end_attempts is null
      and ${param("dueAt")}::double precision is null and not ${param("isHeld")}::boolean
    returning 1)
  update ${endings}
  set owner = null, due_at = least(due_at, ${param("dueAt")}::double precision), is_held = ${param("isHeld")}::boolean, crash_count = 0
  where ${isClaimed} and not exists (select from deleted)`);

export async function releaseEnding(db: Database, claimed: EndingClaim, remainder: Remainder): Promise<void> {
  await release(db, { ...claimed, ...remainder });
}

const updateOnEnd = statement<EndingClaim & Pick<EndingRow, "onEndAttempts">>(
  sql`update ${endings} set on_end_attempts = ${param("onEndAttempts")} where ${isClaimed}`,
);

export async function setOnEndAttempts(
  db: Database,
  claimed: EndingClaim,
  onEndAttempts: number | null,
): Promise<void> {
  await updateOnEnd(db, { ...claimed, onEndAttempts });
}

const raiseCrashCount = statement<EndingClaim>(
  sql`update ${endings} set crash_count = crash_count + 1 where ${isClaimed}`,
);

export async function countCrash(db: Database, claimed: EndingClaim): Promise<void> {
  await raiseCrashCount(db, claimed);
}

const wake = statement<{ now: number }>(sql`update ${endings} set due_at = ${param("now")} where is_held`);

/** For when servers' code has changed. */
export async function wakeHeldEndings(db: Database, now: number): Promise<void> {
  await wake(db, { now });
}

const releaseAll = statement<{ ids: readonly string[]; now: number }>(sql`
  update ${endings} set owner = null, due_at = ${param("now")}, crash_count = greatest(crash_count, least(crash_count + 1, ${sql.raw(String(SOLO_FROM))}))
  where owner = any(${param("ids")}::uuid[])`);

/** For servers whose lease has been revoked. */
export async function releaseEndingsOf(tx: Database, ids: readonly string[], now: number): Promise<void> {
  await releaseAll(tx, { ids, now });
}

const selectActive = statement<object, { id: string }>(sql`
  select execution_id as id from ${endings} where owner is not null or due_at is not null
  union select id from ${executions} where needs_cleanup`);

/** The executions whose undo or `onEnd` is running or due, or may yet be made due by cleanup. */
export async function listActiveEndings(db: Database): Promise<string[]> {
  return (await selectActive(db, {})).map(({ id }) => id);
}

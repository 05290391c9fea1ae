import { count, eq, getTableColumns, lt, sql } from "drizzle-orm";
import { claimable } from "./commit.js";
import { type Database, given, statement, transaction } from "./database.js";
import { queuedWithDeadline } from "./endings.js";
import { executions, hasStatus, servers, settings } from "./schema.js";

export type ServerRow = typeof servers.$inferSelect & { readonly isAlive: boolean };

const expired = sql`renewed_at < now() - lease_ms * interval '1 millisecond'`;

export async function registerServer(db: Database, server: typeof servers.$inferInsert): Promise<void> {
  await db.insert(servers).values(server).onConflictDoNothing();
}

export function listServers(db: Database): Promise<ServerRow[]> {
  return db.select({ ...getTableColumns(servers), isAlive: sql<boolean>`not ${expired}` }).from(servers);
}

export async function advertise(
  db: Database,
  id: string,
  news: Pick<ServerRow, "revision" | "runs" | "keys">,
): Promise<void> {
  await db.update(servers).set(news).where(eq(servers.id, id));
}

export async function countServersBehind(db: Database, revision: number): Promise<number> {
  const [row] = await db.select({ count: count() }).from(servers).where(lt(servers.revision, revision));
  return row?.count ?? 0;
}

const deleteServers = statement<{ ids: readonly string[]; onlyExpired: boolean }, { id: string }>(sql`
  delete from ${servers} where id = any(${given("ids")}::uuid[]) and (not ${given("onlyExpired")} or ${expired})
  returning id`);

export interface Released {
  readonly id: string;
  readonly aborted: boolean;
}

const releaseExecutions = statement<{ ids: readonly string[]; now: number }, Released>(sql`
  update ${executions} e
  set owner = null, changed_at = now(),
      status = case when status = 'RUNNING' then 'ABORTED' else status end,
      ended_at = case when status = 'RUNNING' then ${given("now")}::double precision end,
      wake_at = case when status = 'WAITING' then 0 end,
      stalls = case when status = 'RUNNING' then stalls else greatest(stalls, 1) end
  from (
    select id from ${executions} where ${hasStatus("QUEUED", "RUNNING", "WAITING")} and owner = any(${given("ids")}::uuid[])
    order by id for no key update) held
  where e.id = held.id returning e.id, e.status = 'ABORTED' as aborted`);

/**
 * Revokes leases. What those servers were at work on is aborted, and the rest is free to be claimed. Deleting a
 * row waits for that server's commit under way, so the second statement sees all that it ever wrote.
 */
export function revokeServers(
  db: Database,
  revocation: { ids: readonly string[]; onlyExpired: boolean; now: number },
): Promise<Released[]> {
  return transaction(db, async (tx) => {
    const revoked = await deleteServers(tx, revocation);
    if (revoked.length === 0) return [];
    return releaseExecutions(tx, { ids: revoked.map((server) => server.id), now: revocation.now });
  });
}

/** All that a server has to look out for. */
export interface Survey {
  readonly registered: boolean;
  readonly revision: number;
  readonly peers: readonly (Pick<ServerRow, "id" | "leaseMs" | "autoResume"> & {
    readonly expired: boolean;
  })[];
  /** Its own executions that have been sent something. */
  readonly mailed: readonly { readonly id: string; readonly mail: number }[];
  readonly nextWakeAt: number | null;
  /** The earliest deadline in the queue. */
  readonly nextDeadlineAt: number | null;
  readonly anyReady: boolean;
  readonly anyQueued: boolean;
  readonly anyToTidy: boolean;
  readonly anyAborted: boolean;
}

const selectSurvey = statement<{ serverId: string; definitionIds: readonly number[] }, Survey>(sql`
  select revision,
    exists (select from ${servers} where id = ${given("serverId")}) as registered,
    (select coalesce(json_agg(json_build_object('id', id, 'leaseMs', lease_ms, 'autoResume', auto_resume, 'expired', ${expired})), '[]')
     from ${servers} where id <> ${given("serverId")}) as peers,
    (select coalesce(json_agg(json_build_object('id', id, 'mail', mail)), '[]')
     from ${executions} where wake_at = 0 and owner = ${given("serverId")}) as mailed,
    (select wake_at from ${executions} where wake_at is not null and ${claimable}
     order by wake_at limit 1) as "nextWakeAt",
    (select deadline_at from ${executions} where ${queuedWithDeadline} order by deadline_at limit 1) as "nextDeadlineAt",
    (select id from ${executions} where status = 'QUEUED' and queued_for is null and ${claimable}
     order by priority desc, id limit 1) is not null as "anyReady",
    exists (select from ${executions} where queued_for is not null) as "anyQueued",
    exists (select from ${executions} where cancel_requested or unsettled or inherited is null) as "anyToTidy",
    exists (select from ${executions} where status = 'ABORTED' and continued_as is null) as "anyAborted"
  from ${settings}`);

/** One read-only statement, so that an idle server can afford it several times a second. */
export async function survey(
  db: Database,
  serverId: string,
  definitionIds: readonly number[],
): Promise<Survey> {
  return (await selectSurvey(db, { serverId, definitionIds }))[0] as Survey;
}

const notify = statement<{ channel: string; hints: readonly string[] }>(
  sql`select pg_notify(${given("channel")}, hint) from unnest(${given("hints")}::text[]) as hint`,
);

export async function sendHints(db: Database, channel: string, hints: readonly string[]): Promise<void> {
  await notify(db, { channel, hints });
}

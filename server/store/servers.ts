import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { eq, getTableColumns, lt, sql } from "drizzle-orm";
import { LIVE_STATUSES } from "../../sdk/model/lifecycle.js";
import { type Database, NOTIFY_CHANNEL, param, statement } from "./database.js";
import { releaseEndingsOf } from "./endings.js";
import { commitCounts, executions, hasStatus, servers } from "./schema.js";

export type ServerRow = typeof servers.$inferSelect & { readonly isAlive: boolean };

const leaseAgo = sql`now() - lease_ms * interval '1 millisecond'`;
export const renewalIsOverdue = sql`renewed_at < ${leaseAgo}`;
/** A commit counts as a renewal. */
export const leaseHasExpired = sql`(${renewalIsOverdue} and coalesce(
  (select committed_at from ${commitCounts} where server_id = id order by block desc limit 1) < ${leaseAgo}, true))`;

/** Containers and machines may share a host name, and then their process ids mean nothing to each other. */
function describeHost(): string {
  try {
    const bootId = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return `${hostname()} ${readlinkSync("/proc/self/ns/pid")} ${bootId}`;
  } catch {
    // Only Linux has these.
    return hostname();
  }
}

export const THIS_HOST = describeHost();

/** Whether a server's process was on this host and no longer exists. */
export function hasExited({ host, pid }: Pick<ServerRow, "host" | "pid">): boolean {
  if (host !== THIS_HOST) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

export async function registerServer(db: Database, server: typeof servers.$inferInsert): Promise<void> {
  const insert = db.insert(servers).values(server).onConflictDoNothing().returning({ id: servers.id });
  await db.execute(sql`
    with added as (${insert.getSQL()}) insert into ${commitCounts} (server_id) select id from added`);
}

export function listServers(db: Database): Promise<ServerRow[]> {
  return db
    .select({ ...getTableColumns(servers), isAlive: sql<boolean>`not ${leaseHasExpired}` })
    .from(servers);
}

/** What a server tells the others about itself, and keeps up to date. */
type ServerState = Partial<Pick<ServerRow, "seenChangeCount" | "definitionIds" | "keys">>;

export async function updateServer(db: Database, id: string, state: ServerState): Promise<void> {
  await db.update(servers).set(state).where(eq(servers.id, id));
}

/** How many servers have not read the settings since their `changeCount` reached this. */
export function countServersBehind(db: Database, changeCount: number): Promise<number> {
  return db.$count(servers, lt(servers.seenChangeCount, changeCount));
}

type Revoked = Pick<ServerRow, "id" | "definitionIds">;

const deleteServers = statement<{ ids: readonly string[]; onlyExpired: boolean }, Revoked>(sql`
  delete from ${servers} where id = any(${param("ids")}::uuid[]) and (not ${param("onlyExpired")} or ${leaseHasExpired})
  returning id, to_json(definition_ids) as "definitionIds"`);

export interface Released {
  readonly id: string;
  readonly namespace: string;
  readonly workflowId: string;
  readonly aborted: boolean;
}

const releaseExecutions = statement<{ ids: readonly string[]; now: number }, Released>(sql`
  update ${executions} e
  set owner = null, changed_at = now(),
      status = case when status = 'RUNNING' then 'ABORTED' else status end,
      ended_at = case when status = 'RUNNING' then ${param("now")}::double precision end,
      wake_now = (status = 'WAITING'),
      crash_count = case when status = 'RUNNING' then crash_count else greatest(crash_count, 1) end
  from (
    select id from ${executions} where ${hasStatus(...LIVE_STATUSES)} and owner = any(${param("ids")}::uuid[])
    order by id for no key update) held
  where e.id = held.id returning e.id, e.namespace, e.workflow_id as "workflowId", e.status = 'ABORTED' as aborted`);

/**
 * Revokes leases. Those servers' running executions are aborted, and their others can be claimed again. Deleting a
 * server's row waits for its commit in progress, so the second statement sees all that it ever wrote.
 */
export async function revokeServers(
  tx: Database,
  revocation: { ids: readonly string[]; onlyExpired: boolean; now: number },
): Promise<{ revoked: Revoked[]; released: Released[] }> {
  const revoked = await deleteServers(tx, revocation);
  const ids = revoked.map((server) => server.id);
  if (ids.length === 0) return { revoked, released: [] };
  const released = await releaseExecutions(tx, { ids, now: revocation.now });
  await releaseEndingsOf(tx, ids, revocation.now);
  return { revoked, released };
}

const notify = statement<{ channel: string; texts: readonly string[] }>(
  sql`select pg_notify(${param("channel")}, text) from unnest(${param("texts")}::text[]) as text`,
);

export async function sendNotifications(db: Database, texts: readonly string[]): Promise<void> {
  await notify(db, { channel: NOTIFY_CHANNEL, texts });
}

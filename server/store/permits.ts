import { sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { isLive, setWakeNow } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, type LimitUsage, limitKeys, permitRequests, servers } from "./schema.js";

// A transaction locks its server's lease, then keys in order of id, and then executions.

const named = recordset("named", limitKeys, ["id", "name"]);
export type NamedKey = RowOf<typeof named>;

const selectDue = statement<{ now: number; limit: number }, NamedKey>(sql`
  select id, name::json as name from ${limitKeys} where due_at <= ${param("now")} order by due_at limit ${param("limit")}`);

export function listDueLimitKeys(db: Database, now: number, limit: number): Promise<NamedKey[]> {
  return selectDue(db, { now, limit });
}

const lock = statement<{ serverId: string; named: string }, { id: string; usage: LimitUsage | null }>(sql`
  insert into ${limitKeys} as k (id, name) select id, name from ${named.rows}
  where exists (select from ${servers} where id = ${param("serverId")} for key share) order by id
  on conflict (id) do update set name = k.name returning id, usage::json as usage`);

/** Locks these keys until the transaction ends, and returns their usage by id. It locks none if the lease is revoked. */
export async function lockLimitKeys(
  tx: Database,
  serverId: string,
  keys: readonly NamedKey[],
): Promise<Map<string, LimitUsage | null>> {
  return new Map(
    (await lock(tx, { serverId, named: named.encode(keys) })).map(({ id, usage }) => [id, usage]),
  );
}

interface Present {
  readonly time: number;
  readonly serverIds: readonly string[];
}

const selectPresent = statement<object, Present>(sql`
  select (extract(epoch from clock_timestamp()) * 1000)::double precision as time,
    to_json(array(select id from ${servers})) as "serverIds"`);

/** The database's time, and the servers that have a lease. Read after the lock, or a new server could pass for a dead one. */
export async function readPresent(tx: Database): Promise<Present> {
  return (await selectPresent(tx, {}))[0] as Present;
}

const requests = recordset("requests", permitRequests, [
  "executionId",
  "id",
  "limitId",
  "priority",
  "nodeId",
]);
export type RequestRow = RowOf<typeof requests>;

export interface QueuedRequest extends Omit<typeof permitRequests.$inferSelect, "nodeId"> {
  readonly owner: string | null;
  /** Its execution is live, and neither held nor paused. */
  readonly canRun: boolean;
}

const selectQueues = statement<{ wanted: string }, QueuedRequest>(sql`
  select r.execution_id as "executionId", r.id, r.limit_id as "limitId", r.priority, r.is_near as "isNear", r.turn_at as "turnAt",
    e.owner, coalesce(e.can_run, false) as "canRun"
  from json_to_recordset(${param("wanted")}::text::json) as wanted(id text, count integer)
  cross join lateral (
    select * from ${permitRequests} where limit_id = wanted.id order by priority desc, id limit wanted.count) r
  left join lateral (
    select owner, ${isLive} and held is null and paused is null as can_run from ${executions} where id = r.execution_id limit 1) e on true`);

/** The first requests in the queues of these keys. */
export function readQueues(
  tx: Database,
  wanted: readonly { readonly id: string; readonly count: number }[],
): Promise<QueuedRequest[]> {
  return selectQueues(tx, { wanted: JSON.stringify(wanted) });
}

const gone = recordset("gone", permitRequests, ["executionId", "id"]);
export type RequestId = RowOf<typeof gone>;

const deleteById = statement<{ gone: string }>(sql`
  delete from ${permitRequests} r using ${gone.rows} where (r.execution_id, r.id) = (gone.execution_id, gone.id)`);

export async function deleteRequests(tx: Database, ids: readonly RequestId[]): Promise<void> {
  if (ids.length > 0) await deleteById(tx, { gone: gone.encode(ids) });
}

const keys = recordset("keys", limitKeys, ["id", "usage", "isInUse", "dueAt"]);
const called = recordset("called", permitRequests, ["executionId", "id", "turnAt"]);
const absent = recordset("absent", permitRequests, ["executionId", "limitId"]);

/** What is written for keys that the transaction has locked. */
export interface LimitWrites {
  /** One without a usage is deleted. */
  readonly keys: RowOf<typeof keys>[];
  /** One that is stored already keeps its place. */
  readonly queued: RequestRow[];
  readonly granted: RequestId[];
  /** Their turn is near, or has come. */
  readonly called: RowOf<typeof called>[];
  /** All the requests of these executions leave these queues. They ask again when they next run. */
  readonly absent: RowOf<typeof absent>[];
  /** These executions ask again, whether they are parked or in a server's memory. */
  readonly woken: string[];
}

const writeKeys = statement<{ keys: string }>(sql`
  with deleted as (delete from ${limitKeys} k using ${keys.rows} where k.id = keys.id and keys.usage is null)
  update ${limitKeys} k set usage = keys.usage, is_in_use = keys.is_in_use, due_at = keys.due_at
  from ${keys.rows} where k.id = keys.id and keys.usage is not null`);

const deleteAbsent = statement<{ absent: string }>(sql`
  delete from ${permitRequests} r using ${absent.rows}
  where r.execution_id = absent.execution_id and ${unindexed(sql`r.limit_id = absent.limit_id`)}`);

const insertRequests = statement<{ requests: string }>(sql`
  insert into ${permitRequests} as r (${requests.columns}) select * from ${requests.rows}
  on conflict (execution_id, id) do update set limit_id = excluded.limit_id, turn_at = null
  where r.limit_id <> excluded.limit_id or r.turn_at is not null`);

const markCalled = statement<{ called: string }>(sql`
  update ${permitRequests} r set is_near = true, turn_at = called.turn_at from ${called.rows}
  where (r.execution_id, r.id) = (called.execution_id, called.id)`);

const wake = statement<{ ids: readonly string[] }>(sql`
  update ${executions} e set inbox_count = inbox_count + 1, ${setWakeNow}
  where id = any(array(
    select id from ${executions} where id = any(${param("ids")}::uuid[]) and ${unindexed(isLive)} order by id for no key update))`);

export async function writeLimits(tx: Database, writes: LimitWrites): Promise<void> {
  await writeKeys(tx, { keys: keys.encode(writes.keys) });
  await deleteRequests(tx, writes.granted);
  if (writes.absent.length > 0) await deleteAbsent(tx, { absent: absent.encode(writes.absent) });
  if (writes.queued.length > 0) await insertRequests(tx, { requests: requests.encode(writes.queued) });
  if (writes.called.length > 0) await markCalled(tx, { called: called.encode(writes.called) });
  if (writes.woken.length > 0) await wake(tx, { ids: writes.woken });
}

const makeDue = statement<{ now: number }>(sql`
  update ${limitKeys} set due_at = ${param("now")}
  where id = any(array(select id from ${limitKeys} where is_in_use order by id for no key update))`);

/** For when a server has gone, or the rules may have changed. */
export async function makeLimitKeysDue(db: Database, now: number): Promise<void> {
  await makeDue(db, { now });
}

const withName = sql`${permitRequests} r join ${limitKeys} k on k.id = r.limit_id`;

export interface FirstRequest {
  /** The execution's. */
  readonly id: string;
  readonly nodeId: string;
  readonly name: string;
}

const selectFirst = statement<{ ids: readonly string[] }, FirstRequest>(sql`
  select asked.id, found.* from unnest(${param("ids")}::uuid[]) asked (id) cross join lateral (
    select r.node_id as "nodeId", k.name::json as name from ${withName}
    where r.execution_id = asked.id order by r.id limit 1) found`);

/** Where each of these executions has waited longest for a permit, if it waits for any. */
export function readFirstRequests(db: Database, ids: readonly string[]): Promise<FirstRequest[]> {
  return selectFirst(db, { ids });
}

export interface RequestCount {
  readonly name: string;
  readonly count: number;
  /** How many keys have any. */
  readonly keys: number;
}

const selectCounts = statement<object, RequestCount>(sql`
  select k.name::json as name, count(*)::integer as count, count(distinct k.id)::integer as keys from ${withName}
  where exists (select from ${executions} where id = r.execution_id and ${unindexed(isLive)}) group by k.name`);

/** How many requests are in the queues of each limit. */
export function countRequests(db: Database): Promise<RequestCount[]> {
  return selectCounts(db, {});
}

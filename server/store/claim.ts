import { type SQL, sql } from "drizzle-orm";
import { param } from "./database.js";
import { dueAt, hasWakeup, isClaimable, isReady } from "./lifecycle.js";
import { executions } from "./schema.js";

/** Which executions a server can take at the moment. */
export interface ClaimScope {
  readonly definitionIds: readonly number[];
  /** None that needs more memory than this. */
  readonly fitsBytes: number;
}

/** The executions that a server takes over as part of a commit. */
export interface Claim extends ClaimScope {
  /** These if they are parked, whether or not they are due, and up to `limit` others. */
  readonly ids: readonly string[];
  readonly limit: number;
  /** Once it has taken this much, it takes only executions up to `smallBytes`. */
  readonly freeBytes: number;
  readonly smallBytes: number;
  readonly now: number;
}

/** An execution's id, and its `memoryNeeded`. */
export type Claimed = readonly [id: string, bytes: number];

/** About how much text a server has to hold for an execution. PostgreSQL knows a value's length without reading it. */
export const memoryNeeded: SQL = sql`(octet_length(input) + coalesce(octet_length(parsed_input), 0) + coalesce(shared_bytes, 0) + pending_bytes)`;

/** The executions in the `ClaimScope` of the statement's parameters. */
export const claimableHere: SQL = sql`${isClaimable} and definition_id = any(${param("definitionIds")}::integer[])
  and ${memoryNeeded} <= ${param("fitsBytes")}::bigint`;

// The more parked executions a claim takes, the longer each commit of every other execution waits for their turns.
const WOKEN_DIVISOR = 12;

/** A claim of `limit` that finds fewer executions than this has left none that it could have taken. */
export function fullClaimSize(limit: number): number {
  return Math.ceil(limit / WOKEN_DIVISOR);
}

/** The relation `claimed`, which is empty unless the commit is `fenced`. Without `takesOthers`, only `ids` are claimed. */
export function claimPart(fenced: SQL, takesOthers: boolean): SQL {
  const lock = (name: string, condition: SQL, orderAndLimit: SQL = sql``): SQL => sql`${sql.raw(name)} as (
    select id, ${memoryNeeded} as bytes from ${executions} where ${condition} and ${claimableHere} and ${fenced}
    ${orderAndLimit} for no key update skip locked)`;
  const limit = sql`${param("limit")}::integer`;
  const share = sql`ceil(${limit} / ${sql.raw(`${WOKEN_DIVISOR}.0`)})::integer`;
  const isDue = sql`${hasWakeup} and ${dueAt} <= ${param("now")}`;
  // Work that has begun comes first, but a backlog of it gets only a share of each claim. A 32nd then goes to the timers
  // that have just come due, and the rest to new executions, so that neither waits for the whole backlog.
  const others = {
    woken: lock("woken", isDue, sql`order by ${dueAt} limit ${share}`),
    recent: lock(
      "recent",
      isDue,
      sql`order by ${dueAt} desc limit case when (select count(*) from woken) = ${share} then ${limit} / 32 else 0 end`,
    ),
    ready: lock(
      "ready",
      isReady,
      sql`order by priority desc, id limit ${limit} - (select count(*) from woken) - (select count(*) from recent)`,
    ),
  };
  const sources = {
    named: lock("named", sql`id = any(${param("ids")}::uuid[]) and status = 'WAITING'`),
    ...(takesOthers && others),
  };
  const found = Object.keys(sources).map((name) => `select * from ${name}`);
  return sql`${sql.join(Object.values(sources), sql`, `)}, claimed as (
    update ${executions} e set owner = ${param("serverId")}, wake_at = null, wake_now = false
    where id = any(array(
      select id from (
        select *, sum(bytes) over (rows unbounded preceding) - bytes as before from (${sql.raw(found.join(" union all "))}) found) sized
      where before < ${param("freeBytes")}::bigint or bytes <= ${param("smallBytes")}::bigint))
    returning e.id, e.priority, ${memoryNeeded} as bytes)`;
}

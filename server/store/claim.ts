import { type SQL, sql } from "drizzle-orm";
import { param } from "./database.js";
import { dueAt, hasWakeup, isClaimable, isReady } from "./lifecycle.js";
import { executions } from "./schema.js";

/** The executions that a server takes over as part of a commit. */
export interface Claim {
  /** These if they are parked, whether or not they are due, and up to `limit` others. */
  readonly ids: readonly string[];
  readonly limit: number;
  readonly definitionIds: readonly number[];
  readonly now: number;
}

/** The executions that a server may claim, if it has the code of the parameter `definitionIds`. */
export const claimableHere: SQL = sql`${isClaimable} and definition_id = any(${param("definitionIds")}::integer[])`;

/** The relation `claimed`, which is empty unless the commit is `fenced`. Without `takesOthers`, only `ids` are claimed. */
export function claimPart(fenced: SQL, takesOthers: boolean): SQL {
  const named = sql`named as (
    select id from ${executions}
    where id = any(${param("ids")}::uuid[]) and status = 'WAITING' and ${claimableHere} and ${fenced}
    for no key update skip locked)`;
  // Work that has begun comes before work that has not.
  const others = sql`woken as (
    select id from ${executions}
    where ${hasWakeup} and ${dueAt} <= ${param("now")} and ${claimableHere} and ${fenced}
    order by ${dueAt} limit ${param("limit")} for no key update skip locked
  ), ready as (
    select id from ${executions}
    where ${isReady} and ${claimableHere} and ${fenced}
    order by priority desc, id limit ${param("limit")} - (select count(*) from woken) for no key update skip locked)`;
  const [sources, ids] = takesOthers
    ? [
        sql`${named}, ${others}`,
        sql`select id from named union all select id from woken union all select id from ready`,
      ]
    : [named, sql`select id from named`];
  return sql`${sources}, claimed as (
    update ${executions} e set owner = ${param("serverId")}, wake_at = null, wake_now = false
    where id = any(array(${ids})) returning e.id, e.priority)`;
}

import { type Placeholder, type SQL, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { isUnfinished } from "./lifecycle.js";
import { executions } from "./schema.js";

/**
 * What comes under a row of the relation `tree`: its children that meet a condition. A successor adopts its origin's
 * children only when it reaches them, so its origin comes under it too.
 */
export function underTree(condition: SQL): SQL {
  return sql`select id, origin_id from ${executions} where parent_id = tree.id and ${condition}
    union all
    select id, origin_id from ${executions} where id = tree.origin_id and continued_as_id = tree.id`;
}

/** A `with` clause for the relation `tree`: an execution and, in that way, its descendants. */
export function withDescendants(id: SQL | Placeholder, condition: SQL): SQL {
  return sql`with recursive tree as (
    select top.id, top.origin_id from ${executions} top where top.id = ${id}
    union all
    select next.* from tree cross join lateral (${underTree(condition)}) next)`;
}

const selectUnfinished = statement<
  { id: string },
  { id: string }
>(sql`${withDescendants(param("id"), isUnfinished)}
  select id from tree join ${executions} using (id) where id <> ${param("id")} and ${isUnfinished}`);

export async function listUnfinishedDescendants(db: Database, id: string): Promise<string[]> {
  return (await selectUnfinished(db, { id })).map((row) => row.id);
}

/** Whether the execution with this id has a descendant `d` that meets the condition, has not ended, and is to end with it. */
export function hasDescendant(id: SQL, condition: SQL): SQL {
  return sql`exists (
    with recursive below as (
      select ${id} as id
      union all
      select child.id from below join ${executions} child on child.parent_id = below.id
      where not child.is_detached or child.cancel_requested)
    select from below join ${executions} d on d.id = below.id
    where d.id <> ${id} and d.ended_at is null and (${condition}))`;
}

/**
 * Whether the execution `e` has ended but keeps its `concurrency` slot, because a descendant may still be in a step.
 * Its cleanup is not complete until that has stopped.
 */
export const keepsSlotForDescendants: SQL = sql`(e.needs_cleanup and e.concurrency_key is not null
  and ${hasDescendant(sql`e.id`, sql`d.owner is not null or not d.cancel_requested`)})`;

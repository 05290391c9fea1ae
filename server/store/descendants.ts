import { type SQL, sql } from "drizzle-orm";
import { executions } from "./schema.js";

/** Whether the execution with this id has a descendant `d` that has not ended and meets the condition. */
export function hasDescendant(id: SQL, condition: SQL): SQL {
  return sql`exists (
    with recursive below as (
      select ${id} as id
      union all
      select child.id from below join ${executions} child on child.parent_id = below.id)
    select from below join ${executions} d on d.id = below.id
    where d.id <> ${id} and d.ended_at is null and (${condition}))`;
}

/**
 * Whether the execution `e` has ended but keeps its `concurrency` slot, because a descendant may still be in a step.
 * Its cleanup is not complete until that has stopped.
 */
export const keepsSlotForDescendants: SQL = sql`(e.needs_cleanup and e.concurrency_key is not null
  and ${hasDescendant(sql`e.id`, sql`d.owner is not null or not d.cancel_requested`)})`;

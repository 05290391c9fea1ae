import { sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { awaitsResume, isHeld, isLive } from "./lifecycle.js";
import { executions } from "./schema.js";

interface Adoption {
  readonly id: string;
  readonly formerParentId: string | null;
  readonly parentId: string;
}

const setParent = statement<Adoption>(sql`
  with recursive adopted as (
    update ${executions} e set parent_id = parent.id, root_id = parent.root_id, is_detached = false,
      paused = case when e.paused is not null then 'UNCHECKED' end
    from (
      select id, coalesce(root_id, first_id, id) as root_id from ${executions}
      where id = ${param("parentId")} and ${isLive}) parent
    where e.id = ${param("id")} and (${isLive} or undo_status = 'RUNNING') and not cancel_requested
      and parent_id is not distinct from ${param("formerParentId")}
    returning e.id, e.root_id
  ), tree as (
    select id, root_id from adopted
    union all
    select child.id, tree.root_id from tree join ${executions} child on child.parent_id = tree.id
    where child.root_id <> tree.root_id)
  update ${executions} e set root_id = tree.root_id from tree where e.id = tree.id and e.id <> ${param("id")}`);

/** Makes a child that is live, or being undone, report to a fork of its parent, unless that fork has ended or another adopted the child first. */
export async function adoptChild(db: Database, adoption: Adoption): Promise<void> {
  await setParent(db, adoption);
}

export interface BlockedDescendant {
  readonly id: string;
  readonly isHeld: boolean;
  readonly ancestorId: string;
}

const selectBlockedDescendants = statement<{ ids: readonly string[] }, BlockedDescendant>(sql`
  with recursive above as (
    select * from (
      select id, false as is_held, parent_id as ancestor_id from ${executions} where ${awaitsResume}
      union all
      select id, true, parent_id from ${executions} where ${isHeld}) blocked
    where ${unindexed(sql`ancestor_id is not null`)}
    union all
    select above.id, above.is_held, e.parent_id from above join ${executions} e on e.id = above.ancestor_id
    where ${isLive} and e.parent_id is not null)
  select id, is_held as "isHeld", ancestor_id as "ancestorId" from above where ancestor_id = any(${param("ids")}::uuid[])`);

/** The descendants of these executions that await a resume or are held. It starts from those, since they are few. */
export function listBlockedDescendants(db: Database, ids: readonly string[]): Promise<BlockedDescendant[]> {
  return selectBlockedDescendants(db, { ids });
}

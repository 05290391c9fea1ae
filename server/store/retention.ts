import { sql } from "drizzle-orm";
import { type Database, FIRST_ID, param, statement, transaction } from "./database.js";
import { deletableColumns, deleteExecutions } from "./deletion.js";
import { isUnfinished } from "./lifecycle.js";
import { commands, endings, executions } from "./schema.js";
import { lockSharedData } from "./shared-values.js";

const BATCH = 100;

const inNamespaces = sql`namespace = any(${param("namespaces")}::text[])`;

/** A place in the order in which executions last changed. One commit gives many the same time. */
interface Place {
  readonly changedAt: string;
  readonly id: string;
}

const selectCutoff = statement<{ keep: number; namespaces: readonly string[] }, Place>(sql`
  select changed_at::text as "changedAt", id from ${executions}
  where ended_at is not null and parent_id is null and ${inNamespaces}
  order by changed_at desc, id desc offset ${param("keep")} limit 1`);

/** The newest ended execution beyond the newest `keep`, if there are so many. Children are not counted. */
export async function findSurplus(
  db: Database,
  keep: number,
  namespaces: readonly string[],
): Promise<Place | null> {
  return (await selectCutoff(db, { keep, namespaces }))[0] ?? null;
}

export interface Sweep {
  readonly namespaces: readonly string[];
  /** Executions that ended before this time are due. */
  readonly endedBefore: number | null;
  /** So are those up to this one, from `findSurplus`. */
  readonly surplus: Place | null;
  /** Where the last batch stopped. */
  readonly after: Place;
}

export const SWEEP_START: Sweep["after"] = {
  changedAt: "-infinity",
  id: FIRST_ID,
};

export interface Swept {
  readonly deleted: number;
  /** Where to go on, unless it reached executions that are not yet due. */
  readonly next: Sweep["after"] | null;
}

type Due = Pick<Sweep, "namespaces" | "endedBefore"> & Record<"surplusAt" | "surplusId", string | null>;

function dueOf({ namespaces, endedBefore, surplus }: Omit<Sweep, "after">): Due {
  return { namespaces, endedBefore, surplusAt: surplus?.changedAt ?? null, surplusId: surplus?.id ?? null };
}

const surplusAt = sql`${param("surplusAt")}::text::timestamptz`;

const deleteBatch = statement<Due & Place, Swept>(sql`
  with page as (
    select id, changed_at, parent_id,
      coalesce(ended_at < ${param("endedBefore")} or (changed_at, id) <= (${surplusAt}, ${param("surplusId")}::uuid), false) as due
    from ${executions} e
    where changed_at >= ${param("changedAt")}::text::timestamptz
      and (changed_at, id) > (${param("changedAt")}::text::timestamptz, ${param("id")}::uuid)
      and not ${isUnfinished} and not needs_cleanup and ${inNamespaces}
    order by changed_at, id limit ${sql.raw(String(BATCH))}
  ), deletable as (
    select ${deletableColumns}
    from page join ${executions} e on e.id = page.id
    where page.due
      -- Something of it has yet to be undone, or its onEnd to run.
      and not coalesce(e.undo_status in ('PENDING', 'RUNNING', 'HELD', 'FAILED'), false)
      and not exists (select from ${endings} where execution_id = page.id)
      -- A stored parent may be retried, and would then need its children.
      and not exists (select from ${executions} parent where parent.id = page.parent_id)
      -- That parent may also be undone, and this restart has taken its child's undos over.
      and not exists (
        select from ${executions} child join ${executions} parent on parent.id = child.parent_id where child.id = e.undo_id)
      -- A fork finds the children of earlier executions by following origin_id. So one that has a stored fork stays
      -- while it has children, or an origin that may have some.
      and not (
        exists (
          select from ${executions} fork
          where fork.origin_id = page.id and (fork.forked_at_position > 0 or fork.id = e.continued_as_id))
        and (exists (select from ${executions} child where child.parent_id = page.id)
          or exists (select from ${executions} origin where origin.id = e.origin_id)))
      -- An open fork may need its journal or its children, and signals reach that fork through it.
      and not exists (
        with recursive forks as (
          select id, ${isUnfinished} as open from ${executions} e where origin_id = page.id
          union all
          select later.* from forks cross join lateral (
            select id, ${isUnfinished} from ${executions} e where origin_id = forks.id) later)
        select from forks where open)
    for update of e skip locked
  ), ${deleteExecutions}
  select (select count(*) from deleted) as deleted,
    (select json_build_object('changedAt', changed_at::text, 'id', id) from page
     where (select bool_or(due) from page) order by changed_at desc, id desc limit 1) as next`);

/** Deletes one small batch of ended executions, with all that belongs to them. */
export function deleteEnded(db: Database, { after, ...due }: Sweep): Promise<Swept> {
  return transaction(db, async (tx) => {
    await lockSharedData(tx, "delete");
    return (await deleteBatch(tx, { ...dueOf(due), ...after }))[0] as Swept;
  });
}

const isOldCommand = sql`sent_at < ${param("endedBefore")} or sent_at < extract(epoch from ${surplusAt}) * 1000`;

// Commands that are not old enough count towards the page, so that the search ends where they begin.
const deleteCommands = statement<Due, object>(sql`
  delete from ${commands} where id = any(array(
    select id from (
      select id, sent_at from ${commands} c where (${isOldCommand}) is not true
        or ((namespace is null or ${inNamespaces}) and not exists (select from ${executions} where id = c.execution_id))
      order by id limit ${sql.raw(String(BATCH))}) page
    where ${isOldCommand})) returning id`);

/** Deletes one small batch of the commands that are about no stored execution and are as old as those that are due. */
export async function deleteOldCommands(db: Database, due: Omit<Sweep, "after">): Promise<number> {
  return (await deleteCommands(db, dueOf(due))).length;
}

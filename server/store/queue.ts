import { sql } from "drizzle-orm";
import type { ExecutionStatus } from "../../sdk/model/lifecycle.js";
import { type Database, given, statement, still } from "./database.js";
import { keepsSlotForDescendants } from "./descendants.js";
import { recordset } from "./recordset.js";
import { executions, holdsKeyedSlot, holdsServerSlot, settings } from "./schema.js";

export type Queued = Pick<
  typeof executions.$inferSelect,
  | "id"
  | "priority"
  | "namespace"
  | "workflowId"
  | "concurrencyKey"
  | "concurrencyLimit"
  | "inheritsSlot"
  | "parentId"
  | "queuedFor"
>;

const queuedColumns = sql`id, priority, namespace, workflow_id as "workflowId", concurrency_key as "concurrencyKey",
  concurrency_limit as "concurrencyLimit", inherits_slot as "inheritsSlot", parent_id as "parentId", queued_for as "queuedFor"`;

type QueueSettings = Pick<typeof settings.$inferSelect, "limits" | "serverLimits" | "queuedAtMost">;

const selectSettings = statement<
  object,
  { limits: string | null; serverLimits: string | null; queuedAtMost: number }
>(
  sql`select limits, server_limits as "serverLimits", queued_at_most as "queuedAtMost" from ${settings} for no key update`,
);

/** Takes the lock under which all admission happens. */
export async function lockQueue(tx: Database): Promise<QueueSettings> {
  const [row] = await selectSettings(tx, {});
  return {
    limits: JSON.parse(row?.limits ?? "null"),
    serverLimits: JSON.parse(row?.serverLimits ?? "null"),
    queuedAtMost: row?.queuedAtMost ?? 0,
  };
}

// Hops from scope to scope. `distinct on` would read the whole queue.
const selectFronts = statement<object, Queued>(sql`
  with recursive front as (
    (select ${queuedColumns} from ${executions} where queued_for is not null order by queued_for, priority desc, id limit 1)
    union all
    select next.* from front cross join lateral (
      select ${queuedColumns} from ${executions} where queued_for > front."queuedFor"
      order by queued_for, priority desc, id limit 1) next)
  select * from front`);

/** The first in line for each scope that has a line. */
export function readFronts(tx: Database): Promise<Queued[]> {
  return selectFronts(tx, {});
}

const selectLines = statement<{ lines: string }, Queued>(sql`
  select line.* from json_to_recordset(${given("lines")}::text::json) as r(scope text, count integer)
  cross join lateral (
    select ${queuedColumns} from ${executions} where queued_for = r.scope order by priority desc, id limit r.count) line
  order by priority desc, id`);

/** The first few of each of these lines, merged in the order of the queue. */
export function readLines(
  tx: Database,
  lines: readonly { scope: string; count: number }[],
): Promise<Queued[]> {
  return selectLines(tx, { lines: JSON.stringify(lines) });
}

/** A set of executions that a limit applies to: each field that is given narrows it. */
export interface LimitScope {
  readonly name: string;
  readonly limit: number;
  readonly namespace?: string;
  readonly workflowId?: string;
  readonly key?: string;
}

const inSlots = sql`select from ${executions} where ${holdsServerSlot}`;
const inKeyedSlots = sql`${executions}
  where ${holdsKeyedSlot} and (namespace, workflow_id, concurrency_key) = (r.namespace, r."workflowId", r.key)`;
const scopes = sql`json_to_recordset(${given("scopes")}::text::json)
  as r(name text, "limit" bigint, namespace text, "workflowId" text, key text)`;

const selectHeld = statement<{ scopes: string }, { name: string; held: number }>(sql`
  select r.name, (select count(*) from (
    ${inSlots} and r.namespace is null
    union all ${inSlots} and r."workflowId" is null and namespace = r.namespace
    union all ${inSlots} and r.key is null and (namespace, workflow_id) = (r.namespace, r."workflowId")
    union all select from ${inKeyedSlots}
    union all select from ${executions} e
      where ${still(sql`(namespace, workflow_id, concurrency_key) = (r.namespace, r."workflowId", r.key)`)}
        and r.key is not null and ${keepsSlotForDescendants}
    limit r."limit") held) as held
  from ${scopes}`);

/** How many slots are held in each scope, counting no further than its limit. */
export function countSlots(
  tx: Database,
  scopes: readonly LimitScope[],
): Promise<{ name: string; held: number }[]> {
  return selectHeld(tx, { scopes: JSON.stringify(scopes) });
}

export interface SlotHolder {
  readonly scope: string;
  readonly id: string;
  /** The first of the executions that it continues, or its own id. */
  readonly firstId: string;
  readonly status: ExecutionStatus;
  /** It inherited this slot, and is queued for one under a server-wide limit. */
  readonly isQueued: boolean;
}

const selectHolders = statement<{ scopes: string }, SlotHolder>(sql`
  select r.name as scope, holder.* from ${scopes}
  cross join lateral (select id, coalesce(first_id, id) as "firstId", status,
    queued_for is not null as "isQueued" from ${inKeyedSlots}) holder`);

/** The executions that hold the slots of these scopes, each of which has a key. */
export function listSlotHolders(db: Database, scopes: readonly LimitScope[]): Promise<SlotHolder[]> {
  return selectHolders(db, { scopes: JSON.stringify(scopes) });
}

export type QueuedChild = Pick<typeof executions.$inferSelect, "id" | "depth" | "ancestorIds" | "queuedFor">;

/** Everything in these lines, oldest first. */
export function listQueuedChildren(tx: Database, lines: readonly string[]): Promise<QueuedChild[]> {
  const { id, depth, ancestorIds, queuedFor } = executions;
  return tx
    .select({ id, depth, ancestorIds, queuedFor })
    .from(executions)
    .where(sql`queued_for = any(${given("lines")}::text[]) and not cancel_requested`)
    .execute({ lines })
    .then((children) => children.sort((a, b) => (a.id < b.id ? -1 : 1)));
}

const moves = recordset("moves", executions, ["id", "queuedFor"]);
const updateLines = statement<{ moves: string }>(sql`
  update ${executions} e set queued_for = moves.queued_for from ${moves.rows}
  where e.id = moves.id and ${still(sql`e.queued_for is not null`)}`);

/** Moves executions to another line or, with null, admits them. */
export async function moveQueued(
  tx: Database,
  moved: readonly Pick<Queued, "id" | "queuedFor">[],
): Promise<void> {
  await updateLines(tx, { moves: moves.encode(moved.toSorted((a, b) => (a.id < b.id ? -1 : 1))) });
}

const selectLength = statement<object, { count: number }>(
  sql`select count(*) from ${executions} where queued_for is not null and parent_id is null`,
);

/** Children are not counted, since they are never refused. */
export async function countQueued(tx: Database): Promise<number> {
  return (await selectLength(tx, {}))[0]?.count ?? 0;
}

const updateBound = statement<{ count: number }>(
  sql`update ${settings} set queued_at_most = ${given("count")}`,
);

export async function setQueuedAtMost(tx: Database, count: number): Promise<void> {
  await updateBound(tx, { count });
}

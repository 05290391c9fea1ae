import { sql } from "drizzle-orm";
import type { ExecutionStatus } from "../../sdk/model/lifecycle.js";
import { type Database, param, statement, unindexed } from "./database.js";
import { keepsSlotForDescendants } from "./descendants.js";
import { holdsKeyedSlot, holdsServerSlot, isHeld } from "./lifecycle.js";
import { recordset } from "./recordset.js";
import { executions, settings } from "./schema.js";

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
  | "slotQueue"
>;

export const queuedColumns = sql`id, priority, namespace, workflow_id as "workflowId", concurrency_key as "concurrencyKey",
  concurrency_limit as "concurrencyLimit", inherits_slot as "inheritsSlot", parent_id as "parentId", slot_queue as "slotQueue"`;

type QueueSettings = Pick<typeof settings.$inferSelect, "limits" | "serverLimits" | "queueLengthBound">;

const selectSettings = statement<
  object,
  { limits: string | null; serverLimits: string | null; queueLengthBound: number }
>(
  sql`select limits, server_limits as "serverLimits", queue_length_bound as "queueLengthBound" from ${settings} for no key update`,
);

/** Takes the lock under which all admission happens. */
export async function lockQueue(tx: Database): Promise<QueueSettings> {
  const [row] = await selectSettings(tx, {});
  return {
    limits: JSON.parse(row?.limits ?? "null"),
    serverLimits: JSON.parse(row?.serverLimits ?? "null"),
    queueLengthBound: row?.queueLengthBound ?? 0,
  };
}

// One index probe for each queue. `distinct on` would read every queued execution.
const selectFirsts = statement<object, Queued>(sql`
  with recursive first as (
    (select ${queuedColumns} from ${executions} where slot_queue is not null and held is null
     order by slot_queue, priority desc, id limit 1)
    union all
    select next.* from first cross join lateral (
      select ${queuedColumns} from ${executions} where slot_queue > first."slotQueue" and held is null
      order by slot_queue, priority desc, id limit 1) next)
  select * from first`);

/** The first execution of each slot queue. A held one keeps its place, but is passed over. */
export function readFirstOfEachQueue(tx: Database): Promise<Queued[]> {
  return selectFirsts(tx, {});
}

const selectQueues = statement<{ queues: string }, Queued>(sql`
  select queued.* from json_to_recordset(${param("queues")}::text::json) as r(name text, count integer)
  cross join lateral (
    select ${queuedColumns} from ${executions} where slot_queue = r.name and held is null
    order by priority desc, id limit r.count) queued
  order by priority desc, id`);

/** The first few of each of these slot queues, merged by priority and arrival. */
export function readQueues(
  tx: Database,
  queues: readonly { name: string; count: number }[],
): Promise<Queued[]> {
  return selectQueues(tx, { queues: JSON.stringify(queues) });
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
const scopes = sql`json_to_recordset(${param("scopes")}::text::json)
  as r(name text, "limit" bigint, namespace text, "workflowId" text, key text)`;

const selectHeld = statement<{ scopes: string }, { name: string; held: number }>(sql`
  select r.name, (select count(*) from (
    ${inSlots} and r.namespace is null
    union all ${inSlots} and r."workflowId" is null and namespace = r.namespace
    union all ${inSlots} and r.key is null and (namespace, workflow_id) = (r.namespace, r."workflowId")
    union all select from ${inKeyedSlots}
    union all select from ${executions} e
      where ${unindexed(sql`(namespace, workflow_id, concurrency_key) = (r.namespace, r."workflowId", r.key)`)}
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
  readonly isHeld: boolean;
  /** It inherited this slot, and is queued for one under a server-wide limit. */
  readonly isQueued: boolean;
}

const selectHolders = statement<{ scopes: string }, SlotHolder>(sql`
  select r.name as scope, holder.* from ${scopes}
  cross join lateral (
    select id, coalesce(first_id, id) as "firstId", status, ${isHeld} as "isHeld",
      slot_queue is not null as "isQueued" from ${inKeyedSlots}) holder`);

/** The executions that hold the slots of these scopes, each of which has a key. */
export function listSlotHolders(db: Database, scopes: readonly LimitScope[]): Promise<SlotHolder[]> {
  return selectHolders(db, { scopes: JSON.stringify(scopes) });
}

export type QueuedChild = Pick<typeof executions.$inferSelect, "id" | "depth" | "ancestorIds" | "slotQueue">;

/** Everything in these slot queues, oldest first. */
export function listQueuedChildren(tx: Database, queues: readonly string[]): Promise<QueuedChild[]> {
  const { id, depth, ancestorIds, slotQueue } = executions;
  return tx
    .select({ id, depth, ancestorIds, slotQueue })
    .from(executions)
    .where(sql`slot_queue = any(${param("queues")}::text[]) and not cancel_requested`)
    .execute({ queues })
    .then((children) => children.sort((a, b) => (a.id < b.id ? -1 : 1)));
}

const moves = recordset("moves", executions, ["id", "slotQueue"]);
const updateQueues = statement<{ moves: string }>(sql`
  update ${executions} e set slot_queue = moves.slot_queue from ${moves.rows}
  where e.id = moves.id and ${unindexed(sql`e.slot_queue is not null`)}`);

/** Moves executions to another slot queue or, with null, admits them. */
export async function moveQueued(
  tx: Database,
  moved: readonly Pick<Queued, "id" | "slotQueue">[],
): Promise<void> {
  await updateQueues(tx, { moves: moves.encode(moved.toSorted((a, b) => (a.id < b.id ? -1 : 1))) });
}

const selectLength = statement<object, { count: number }>(
  sql`select count(*) from ${executions} where slot_queue is not null and parent_id is null`,
);

/** Children are not counted, since they are never refused. */
export async function countQueued(tx: Database): Promise<number> {
  return (await selectLength(tx, {}))[0]?.count ?? 0;
}

const updateBound = statement<{ count: number }>(
  sql`update ${settings} set queue_length_bound = ${param("count")}`,
);

export async function setQueueLengthBound(tx: Database, count: number): Promise<void> {
  await updateBound(tx, { count });
}

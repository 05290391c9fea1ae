import { type SQL, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { digest } from "./digest.js";
import { tryKeyLock } from "./key-locks.js";
import { holdsKey, isHandingOver } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, keys } from "./schema.js";
import type { WorkflowName } from "./workflows.js";

// A transaction that locks both executions and keys takes the executions first, as the group commit does.

export function keyIdOf({ namespace, workflowId }: WorkflowName, key: string): string {
  return digest([namespace, workflowId, key]);
}

export interface KeyHolder {
  readonly id: string;
  /** It is being cancelled or undone, and so will let go of the key by itself. */
  readonly isStopping: boolean;
  readonly isHandingOver: boolean;
  /** It is a fork that has taken over the undos of an origin that is still stopping, and it cannot end before that. */
  readonly outlastsOrigin?: boolean;
}

export interface KeyState {
  readonly id: string;
  readonly latestId: string | null;
  /** The latest execution first. The other, if there are two, is what that one waits for. */
  readonly holders: readonly KeyHolder[];
}

const selectStates = statement<{ ids: readonly string[] }, KeyState>(sql`
  select wanted.id, (select id from ${executions} where id = k.execution_id) as "latestId",
    (select coalesce(json_agg(json_build_object(
       'id', id, 'isStopping', cancel_requested or undo_status is not distinct from 'RUNNING', 'isHandingOver', ${isHandingOver},
       'outlastsOrigin', awaits_fork_copy and awaits is null)
       order by id = k.execution_id desc), '[]')
     from ${executions} where id = any(array[k.execution_id, k.earlier_id]) and ${holdsKey}) as holders
  from unnest(${param("ids")}::text[]) with ordinality as wanted(id) left join ${keys} k on k.id = wanted.id
  order by wanted.ordinality`);

/** One for each id, in order. */
export function readKeys(db: Database, ids: readonly string[]): Promise<KeyState[]> {
  return selectStates(db, { ids });
}

const lock = statement<{ ids: readonly string[] }, { id: string }>(sql`
  insert into ${keys} (id) select distinct id from unnest(${param("ids")}::text[]) as id where ${tryKeyLock(sql`id`)} order by 1
  on conflict (id) do update set earlier_id = ${keys}.earlier_id returning id`);

/** Locks these keys until the transaction ends, and returns their states by id. It leaves out any that a user's open transaction has. */
export async function lockKeys(tx: Database, ids: readonly string[]): Promise<Map<string, KeyState>> {
  if (ids.length === 0) return new Map();
  const locked = (await lock(tx, { ids })).map(({ id }) => id);
  return new Map((await readKeys(tx, locked)).map((state) => [state.id, state]));
}

const given = recordset("given", keys, ["id", "executionId", "earlierId"]);
export type KeyRow = RowOf<typeof given>;

const update = statement<{ given: string }>(sql`
  update ${keys} k set execution_id = given.execution_id, earlier_id = given.earlier_id from ${given.rows} where k.id = given.id`);

/** For keys that the transaction has locked. */
export async function writeKeys(tx: Database, rows: readonly KeyRow[]): Promise<void> {
  if (rows.length > 0) await update(tx, { given: given.encode(rows) });
}

const wanted = recordset("wanted", executions, ["id", "keyId", "namespace", "workflowId", "idempotencyKey"]);

export const wantedKeys: SQL = wanted.rows;

/** A delayed execution is given its key in a transaction. */
export function wantsKey({
  keyId,
  awaits,
}: Pick<typeof executions.$inferSelect, "keyId" | "awaits">): boolean {
  return keyId !== null && awaits === null;
}

/**
 * The relation `with_key`: the new executions that got their key, because it was new or its one execution has let go
 * of it. That execution counts as holding it unless this statement can see that it does not.
 */
export function takeFreeKeys(condition: SQL): SQL {
  const isFree = sql`k.earlier_id is null and exists (select from ${executions} where id = k.execution_id and not ${holdsKey})`;
  return takeKeys(sql`${condition} and ${tryKeyLock(sql`key_id`)} and not ${isRepeatedStart}`, isFree);
}

export const isRepeatedStart: SQL = sql`exists (
  select from ${executions} e
  where (e.namespace, e.workflow_id, e.idempotency_key) = (wanted.namespace, wanted.workflow_id, wanted.idempotency_key))`;

/** That relation, for the `wanted` rows that meet a condition. `isFree` is about their key's row `k`, if it has one. */
export function takeKeys(condition: SQL, isFree: SQL): SQL {
  return sql`with_key as (
    insert into ${keys} as k (id, execution_id)
    select distinct on (key_id) key_id, id from ${wanted.rows} where ${condition} order by key_id, id
    on conflict (id) do update set execution_id = excluded.execution_id, earlier_id = null where ${isFree}
    returning execution_id)`;
}

/** The value of that relation's parameter, `wanted`. */
export function encodeWanted(rows: readonly RowOf<typeof wanted>[]): string {
  return wanted.encode(rows);
}

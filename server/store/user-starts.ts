import { type SQL, sql } from "drizzle-orm";
import { param, WORK_NOTIFICATION } from "./database.js";
import { insertKeyed, type NewExecution, newExecutions } from "./insert-executions.js";
import { idempotencyLockName, lockOf } from "./key-locks.js";
import { encodeWanted, isRepeatedStart, takeKeys, wantedKeys } from "./keys.js";
import { executions, keys } from "./schema.js";
import { encodeTerms } from "./search-terms.js";
import { isSameTransaction, type UserTransaction, userStatement } from "./user-transaction.js";

// Starts in a user's transaction.

const lock = userStatement<{ wanted: string }, number>(
  sql`locked as (
    select count(pg_advisory_xact_lock(${lockOf(sql`name`)})) from ${wantedKeys}, unnest(array[${idempotencyLockName}, key_id]) as name)`,
  sql`set_config('millrace.locks', (coalesce(nullif(current_setting('millrace.locks', true), ''), '0')::integer + (select count from locked))::text, true)`,
);

/** Waits for any other transaction that has its key or idempotency key. Returns how many this transaction has locked in all. */
export function lockKeysOf(transaction: UserTransaction, execution: NewExecution): Promise<number> {
  return lock(transaction, { wanted: encodeWanted([execution]) });
}

/** What is in a start's way: an earlier one with its idempotency key, or else the holder of its key. */
export interface InTheWay {
  readonly earlierId: string | null;
  readonly holderId: string | null;
}

/** What the engine's own connection has seen under the start's locks, when nothing was in its way. */
export interface Seen {
  /** The last execution that had its key. */
  readonly latestId: string | null;
  /** Whether the transaction has made other starts with keys, which only it can see. */
  readonly hasOthers: boolean;
}

const given = (name: string): SQL => sql`${param(name)}::text`;

// It reads as little as it can. The user's snapshot may be old, and in a serializable transaction reads cause conflicts.
const isNew = sql`case when ${given("hasOthers")}::boolean and idempotency_key is not null then not ${isRepeatedStart} else true end`;
const isFree = sql`case when coalesce(k.execution_id::text = ${given("latestId")}, true) then true
  else not exists (select from ${executions} where id = k.execution_id) end`;

const insert = userStatement<
  Record<
    "fresh" | "wanted" | "terms" | "namespace" | "workflowId" | "idempotencyKey" | "keyId" | keyof Seen,
    string
  >,
  InTheWay | null
>(
  sql`${takeKeys(sql`${isSameTransaction} and ${isNew}`, isFree)}, ${insertKeyed(isSameTransaction, sql`false`)}`,
  sql`case when (select count(${WORK_NOTIFICATION}) from created) > 0 then 'null'::json else json_build_object(
    'earlierId', (select id from ${executions}
      where (namespace, workflow_id, idempotency_key) = (${given("namespace")}, ${given("workflowId")}, ${given("idempotencyKey")})),
    'holderId', (select execution_id from ${keys} where id = ${given("keyId")})) end`,
);

/** Returns null if it was inserted. */
export function insertInTransaction(
  transaction: UserTransaction,
  execution: NewExecution,
  { latestId, hasOthers }: Seen = { latestId: null, hasOthers: false },
): Promise<InTheWay | null> {
  const { namespace, workflowId, idempotencyKey, keyId } = execution;
  return insert(transaction, {
    fresh: newExecutions.encode([execution]),
    wanted: encodeWanted(keyId === null ? [] : [execution]),
    terms: encodeTerms([execution]),
    ...{ namespace, workflowId, idempotencyKey: idempotencyKey ?? "", keyId: keyId ?? "" },
    ...{ latestId: latestId ?? "", hasOthers: String(hasOthers) },
  });
}

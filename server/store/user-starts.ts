import { type SQL, sql } from "drizzle-orm";
import { param, WORK_NOTIFICATION } from "./database.js";
import { insertKeyed, type NewExecution, newExecutions } from "./insert-executions.js";
import { idempotencyLockName, lockOf } from "./key-locks.js";
import { encodeWanted, takeLockedKeys, wantedKeys } from "./keys.js";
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

/** Unless it was created, what was in its way: an earlier start with its idempotency key, or else the holder of its key. */
export interface UserStart {
  readonly isCreated: boolean;
  readonly earlierId: string | null;
  readonly holderId: string | null;
}

const given = (name: string): SQL => sql`${param(name)}::text`;

const insert = userStatement<
  Record<"fresh" | "wanted" | "terms" | "namespace" | "workflowId" | "idempotencyKey" | "keyId", string>,
  UserStart
>(
  sql`${takeLockedKeys(isSameTransaction)}, ${insertKeyed(isSameTransaction, sql`false`)}`,
  sql`json_build_object(
    'isCreated', (select count(${WORK_NOTIFICATION}) > 0 from created),
    'earlierId', (select id from ${executions}
      where (namespace, workflow_id, idempotency_key) = (${given("namespace")}, ${given("workflowId")}, ${given("idempotencyKey")})),
    'holderId', (select execution_id from ${keys} where id = ${given("keyId")}))`,
);

export function insertInTransaction(
  transaction: UserTransaction,
  execution: NewExecution,
): Promise<UserStart> {
  const { namespace, workflowId, idempotencyKey, keyId } = execution;
  return insert(transaction, {
    fresh: newExecutions.encode([execution]),
    wanted: encodeWanted(keyId === null ? [] : [execution]),
    terms: encodeTerms([execution]),
    ...{ namespace, workflowId, idempotencyKey: idempotencyKey ?? "", keyId: keyId ?? "" },
  });
}

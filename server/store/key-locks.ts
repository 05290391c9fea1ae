import { type SQL, sql } from "drizzle-orm";

/*
 * A user's transaction may stay open for long, and whoever wrote the same key or idempotency key would wait for it. So it
 * first takes an exclusive advisory lock on each of its keys. Our own statements try to share that lock, and leave the
 * key alone if they cannot.
 */

export const lockOf = (name: SQL): SQL => sql`hashtextextended(${name}, 0)`;

/** Whether no user's transaction has this key, which may be null. None can take it until this transaction ends. */
export const tryKeyLock = (name: SQL): SQL =>
  sql`coalesce(pg_try_advisory_xact_lock_shared(${lockOf(name)}), true)`;

/** The name of the lock on a new execution's idempotency key. */
export const idempotencyLockName: SQL = sql`(namespace || '/' || workflow_id || '/' || idempotency_key)`;

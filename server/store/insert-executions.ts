import { getTableColumns, type SQL, sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { idempotencyLockName, tryKeyLock } from "./key-locks.js";
import { encodeWanted, takeFreeKeys, wantsKey } from "./keys.js";
import { recordset } from "./recordset.js";
import { executions } from "./schema.js";
import { encodeTerms, hasTerms, insertTerms } from "./search-terms.js";

const { changedAt, ...columns } = getTableColumns(executions);
const { inboxCount, cancelRequested, undoStatus, undoCounts, ...inserted } = columns;
const KEYS = Object.keys(inserted) as (keyof typeof inserted)[];

export const newExecutions = recordset("fresh", executions, KEYS);

/** It has the columns that are not inserted too, since V8 is slow to add a field to a copy. */
export type NewExecution = Omit<typeof executions.$inferSelect, "changedAt">;

const DEFAULTS = Object.fromEntries(
  Object.entries(columns).map(([key, column]) => [key, column.default ?? null]),
) as NewExecution;

/** A row in which every other column has its default, or null. */
export function newExecution(values: typeof executions.$inferInsert): NewExecution {
  return { ...DEFAULTS, ...values };
}

/** Whether only the statement that inserts it can tell if it is to exist. */
export function mayBeRefused(execution: NewExecution): boolean {
  return execution.idempotencyKey !== null || execution.debounceId !== null || wantsKey(execution);
}

const insertNew = sql`insert into ${executions} (${newExecutions.columns}) select * from ${newExecutions.rows}`;
const unlessRepeated = sql`on conflict do nothing`;
const returning = sql`returning id, coalesce(idempotency_key, debounce_id, key_id) is not null as may_be_refused`;

/**
 * The relation `created`, in three forms, so that a batch pays only for what it uses. It leaves out the executions
 * whose idempotency key was already used, whose key is not free, or that should join a debounced one. It never waits
 * for a user's transaction.
 */
export function insertParts(condition: SQL): Record<"created" | "createdOnce" | "createdWithTerms", SQL> {
  const isUnlocked = sql`${condition} and ${tryKeyLock(idempotencyLockName)}`;
  return {
    created: sql`created as (${insertNew} where ${condition} ${returning})`,
    createdOnce: sql`created as (${insertNew} where ${isUnlocked} ${unlessRepeated} ${returning})`,
    createdWithTerms: sql`${takeFreeKeys(isUnlocked)}, ${insertKeyed(isUnlocked, sql`awaits is not null`)}`,
  };
}

/** The relation `created`, of the rows that have no key, got theirs in `with_key` or need not yet, and their terms. */
export function insertKeyed(condition: SQL, needsNoKey: SQL): SQL {
  return sql`created as (
    ${insertNew} where ${condition} and (key_id is null or ${needsNoKey} or id = any(array(select execution_id from with_key)))
    ${unlessRepeated} ${returning}), ${insertTerms}`;
}

type Form = keyof ReturnType<typeof insertParts>;

/** The form that these rows need, and its parameters. */
export function encodeCreated(rows: readonly NewExecution[]): [form: Form, values: object] {
  const fresh = newExecutions.encode(rows);
  if (rows.some(hasTerms))
    return [
      "createdWithTerms",
      { fresh, wanted: encodeWanted(rows.filter(wantsKey)), terms: encodeTerms(rows) },
    ];
  return [rows.some(mayBeRefused) ? "createdOnce" : "created", { fresh }];
}

const inserts = new Map(
  Object.entries(insertParts(sql`true`)).map(([form, part]) => [
    form,
    statement<object, { id: string }>(sql`with ${part} select id from created`),
  ]),
);

/** Returns the ids that were inserted. */
export async function insertExecutions(db: Database, rows: readonly NewExecution[]): Promise<Set<string>> {
  const [form, values] = encodeCreated(rows);
  return new Set((await inserts.get(form)?.(db, values))?.map((row) => row.id));
}

import { eq, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { digest } from "./digest.js";
import type { NewExecution } from "./insert-executions.js";
import { isDebouncing } from "./lifecycle.js";
import { executions, searchTerms } from "./schema.js";
import { termsOf } from "./search-terms.js";

const selectDebouncing = statement<{ debounceId: string }, { id: string }>(
  sql`select id from ${executions} where debounce_id = ${param("debounceId")} and ${isDebouncing}`,
);

/** The id of the execution that such a start would join. */
export async function findDebouncing(db: Database, debounceId: string): Promise<string | undefined> {
  return (await selectDebouncing(db, { debounceId }))[0]?.id;
}

/** No later start joins this execution. */
export async function endDebounce(tx: Database, id: string): Promise<void> {
  await tx.update(executions).set({ debounceId: null }).where(eq(executions.id, id));
}

/** The idempotency key of a start that has joined an execution is kept as one of that execution's terms. */
function joinedTerms({ namespace, workflowId, idempotencyKey }: NewExecution): string[] {
  return idempotencyKey === null ? [] : [digest(["joined", namespace, workflowId, idempotencyKey])];
}

/** The id of the execution that an earlier start with this idempotency key has joined. */
export async function findJoined(db: Database, start: NewExecution): Promise<string | undefined> {
  const [term] = joinedTerms(start);
  return term && (await db.select().from(searchTerms).where(eq(searchTerms.term, term)))[0]?.executionId;
}

const replaceTerms = statement<{ id: string; before: readonly string[]; after: readonly string[] }>(sql`
  with dropped as (
    delete from ${searchTerms} where execution_id = ${param("id")} and term = any(${param("before")}::text[]) and term <> all(${param("after")}::text[]))
  insert into ${searchTerms} (term, execution_id) select unnest(${param("after")}::text[]), ${param("id")}::uuid on conflict do nothing`);

/** Gives a locked execution what a later start says of it. */
export async function joinStart(
  tx: Database,
  joined: Pick<NewExecution, "id" | "key" | "tags">,
  start: NewExecution,
  changes: Partial<NewExecution>,
): Promise<void> {
  const { id } = joined;
  await tx
    .update(executions)
    .set({ ...changes, changedAt: sql`now()` })
    .where(eq(executions.id, id));
  const [before, after] = [termsOf(joined), [...termsOf(start), ...joinedTerms(start)]];
  if (before.length + after.length > 0) await replaceTerms(tx, { id, before, after });
}

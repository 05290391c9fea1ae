import { type SQL, sql } from "drizzle-orm";
import type { PgColumn } from "drizzle-orm/pg-core";
import { type Database, LAST_ID, param, statement } from "./database.js";
import { commands, executions } from "./schema.js";

// An execution's children and commands, read for many executions in one statement.

export interface ListRequest {
  readonly executionId: string;
  readonly limit: number;
  readonly before?: string;
}

function forEachExecution<Value>(
  answer: SQL,
): (db: Database, requests: readonly object[]) => Promise<Value[]> {
  const select = statement<{ requests: string }, { answer: Value }>(sql`
    select ${answer} as answer
    from rows from (json_to_recordset(${param("requests")}::text::json) as ("executionId" uuid, "limit" integer, before uuid))
    with ordinality r order by r.ordinality`);
  return async (db, requests) =>
    (await select(db, { requests: JSON.stringify(requests) })).map((row) => row.answer);
}

function newestIds(
  column: PgColumn,
): (db: Database, requests: readonly ListRequest[]) => Promise<string[][]> {
  return forEachExecution(sql`to_json(array(
    select id from ${column.table}
    where ${column} = r."executionId" and id < coalesce(r.before, ${sql.raw(`'${LAST_ID}'`)})
    order by id desc limit r."limit"))`);
}

export const listChildIds = newestIds(executions.parentId);
export const listCommandIds = newestIds(commands.executionId);

export const countChildren: (
  db: Database,
  requests: readonly { executionId: string }[],
) => Promise<number[]> = forEachExecution(
  sql`(select count(*) from ${executions} where parent_id = r."executionId")`,
);

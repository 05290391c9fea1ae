import { type SQL, sql } from "drizzle-orm";
import type { PgColumn } from "drizzle-orm/pg-core";
import { type Database, given, statement } from "./database.js";
import { commands, executions } from "./schema.js";

// Lists that belong to one execution, read for many executions in one statement.

export interface BelongingsRequest {
  readonly ownerId: string;
  readonly limit: number;
  readonly before?: string;
}

function forEachOwner<Value>(answer: SQL): (db: Database, requests: readonly object[]) => Promise<Value[]> {
  const select = statement<{ requests: string }, { answer: Value }>(sql`
    select ${answer} as answer
    from rows from (json_to_recordset(${given("requests")}::text::json) as ("ownerId" uuid, "limit" integer, before uuid))
    with ordinality r order by r.ordinality`);
  return async (db, requests) =>
    (await select(db, { requests: JSON.stringify(requests) })).map((row) => row.answer);
}

function newestIds(
  owner: PgColumn,
): (db: Database, requests: readonly BelongingsRequest[]) => Promise<string[][]> {
  return forEachOwner(sql`to_json(array(
    select id from ${owner.table}
    where ${owner} = r."ownerId" and id < coalesce(r.before, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
    order by id desc limit r."limit"))`);
}

export const listChildIds = newestIds(executions.parentId);
export const listCommandIds = newestIds(commands.executionId);

export const countChildren: (db: Database, requests: readonly { ownerId: string }[]) => Promise<number[]> =
  forEachOwner(sql`(select count(*) from ${executions} where parent_id = r."ownerId")`);

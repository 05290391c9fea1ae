import { and, count, getTableColumns, gt, type SQL, sql } from "drizzle-orm";
import { SUMMARY_FIELDS } from "../../sdk/model/execution.js";
import { LIVE_STATUSES } from "../../sdk/model/lifecycle.js";
import { memoryNeeded } from "./claim.js";
import { type Database, param, preparedQuery, statement, unindexed } from "./database.js";
import { isHeld, isUnfinished } from "./lifecycle.js";
import { recordset } from "./recordset.js";
import { executions, hasStatus } from "./schema.js";

const all = getTableColumns(executions);

/** A summary and the few columns that the engine needs with it. It is read once for each execution that is awaited. */
export const summaryColumns = {
  ...(Object.fromEntries(
    SUMMARY_FIELDS.flatMap((field) => (field === "undo" ? [] : [[field, all[field]]])),
  ) as Pick<typeof all, Exclude<(typeof SUMMARY_FIELDS)[number], "undo">>),
  undoStatus: all.undoStatus,
  undoCounts: all.undoCounts,
  firstId: all.firstId,
  keyId: all.keyId,
  awaits: all.awaits,
  definitionId: all.definitionId,
  layout: all.layout,
  familyId: all.familyId,
  inboxCount: all.inboxCount,
  awaitsForkCopy: all.awaitsForkCopy,
  forkedAtPosition: all.forkedAtPosition,
  crashCount: all.crashCount,
};
const { input, parsedInput, changedAt, ...stateColumns } = all;

export { stateColumns };

type Row = typeof executions.$inferSelect;
export type ExecutionRow = Pick<Row, keyof typeof summaryColumns>;
/** Everything but its payloads. */
export type ExecutionDetail = Pick<Row, keyof typeof stateColumns>;
export type ExecutionWithInput = ExecutionDetail & Pick<Row, "input" | "parsedInput">;

const amongIds = sql`${executions.id} = any(${param("ids")}::uuid[])`;

const selectRows = preparedQuery((db) =>
  db.select(summaryColumns).from(executions).where(amongIds).prepare("rows"),
);
const selectDetails = preparedQuery((db) =>
  db.select(stateColumns).from(executions).where(amongIds).prepare("details"),
);
const selectWithInputs = preparedQuery((db) =>
  db
    .select({ ...stateColumns, input, parsedInput })
    .from(executions)
    .where(amongIds)
    .prepare("inputs"),
);

const selectSizes = statement<{ ids: readonly string[] }, { id: string; bytes: number }>(
  sql`select id, ${memoryNeeded} as bytes from ${executions} where ${amongIds}`,
);

export function readSizes(db: Database, ids: readonly string[]): Promise<{ id: string; bytes: number }[]> {
  return selectSizes(db, { ids });
}

export function readExecutions(db: Database, ids: readonly string[]): Promise<ExecutionRow[]> {
  return selectRows(db).execute({ ids });
}

export function readDetails(db: Database, ids: readonly string[]): Promise<ExecutionDetail[]> {
  return selectDetails(db).execute({ ids });
}

export function readWithInputs(db: Database, ids: readonly string[]): Promise<ExecutionWithInput[]> {
  return selectWithInputs(db).execute({ ids });
}

export type StartKey = Pick<Row, "namespace" | "workflowId" | "idempotencyKey">;

const startKeys = recordset("keys", executions, ["namespace", "workflowId", "idempotencyKey"]);
const selectByKeys = preparedQuery((db) =>
  db
    .select({ ...summaryColumns, idempotencyKey: all.idempotencyKey })
    .from(executions)
    .where(
      sql`(${all.namespace}, ${all.workflowId}, ${all.idempotencyKey}) in (select * from ${startKeys.rows})`,
    )
    .prepare("keys"),
);

/** The execution that was started with each key, if there is one. */
export async function findByKeys(
  db: Database,
  keys: readonly StartKey[],
): Promise<(ExecutionRow | undefined)[]> {
  const nameOf = (key: StartKey): string => `${key.namespace}/${key.workflowId}/${key.idempotencyKey}`;
  const rows = await selectByKeys(db).execute({ keys: startKeys.encode(keys) });
  const found = new Map(rows.map((row) => [nameOf(row), row]));
  return keys.map((key) => found.get(nameOf(key)));
}

const selectLatest = statement<{ id: string }, { id: string }>(sql`
  with recursive line as (
    select id, continued_as_id from ${executions} where id = ${param("id")}
    union all
    select e.id, e.continued_as_id from line join ${executions} e on e.id = line.continued_as_id)
  select id from line where continued_as_id is null`);

/** The last of the executions that have continued this one. */
export async function findLatestId(db: Database, id: string): Promise<string | undefined> {
  return (await selectLatest(db, { id }))[0]?.id;
}

/** How many unfinished executions there are of each of these statuses. For `ABORTED`, that is those that await a resume. */
export async function countUnfinished(
  db: Database,
  statuses: readonly Row["status"][],
): Promise<Map<Row["status"], number>> {
  const rows = await db
    .select({ status: all.status, count: count() })
    .from(executions)
    .where(and(hasStatus(...statuses), unindexed(isUnfinished)))
    .groupBy(all.status);
  return new Map(rows.map((row) => [row.status, row.count]));
}

export type UnfinishedRow = Pick<Row, "id" | "definitionId">;

/** A page of the executions of some versions: those after an id, oldest first. */
export interface PageOfVersions {
  readonly definitionIds: readonly number[];
  readonly after: string;
  readonly limit: number;
}

const ofVersions = sql`definition_id = any(${param("definitionIds")}::integer[])`;

export function listHeld(
  db: Database,
  { definitionIds, after, limit }: PageOfVersions,
): Promise<UnfinishedRow[]> {
  return (
    db
      .select({ id: all.id, definitionId: all.definitionId })
      .from(executions)
      .where(and(isHeld, ofVersions, unindexed(gt(all.id, after))))
      // Not by the column itself, for which the planner would read all executions in order.
      .orderBy(sql`coalesce(${all.id})`)
      .limit(limit)
      .execute({ definitionIds })
  );
}

/**
 * A condition for the first rows of each status, because the index on status is in order of id only within a status.
 * They are read in one statement, so that a row whose status changes meanwhile is found exactly once.
 */
export function firstOfEach(conditions: readonly (SQL | undefined)[], order: SQL, limit: number): SQL {
  const pages = conditions.map(
    (each) => sql`(select id from ${executions} where ${each} order by ${order} limit ${limit})`,
  );
  return sql`id = any(array(${sql.join(pages, sql` union all `)}))`;
}

export function listUnfinished(
  db: Database,
  { definitionIds, after, limit }: PageOfVersions,
): Promise<UnfinishedRow[]> {
  const isWanted = and(unindexed(isUnfinished), ofVersions, gt(all.id, after));
  const conditions = [...LIVE_STATUSES, "ABORTED" as const].map((status) => and(hasStatus(status), isWanted));
  return db
    .select({ id: all.id, definitionId: all.definitionId })
    .from(executions)
    .where(firstOfEach(conditions, sql`id`, limit))
    .orderBy(all.id)
    .limit(limit)
    .execute({ definitionIds });
}

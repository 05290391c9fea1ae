import { and, count, desc, eq, getTableColumns, gt, inArray, lt, not, type SQL, sql } from "drizzle-orm";
import { SUMMARY_FIELDS } from "../../sdk/model/execution.js";
import type { ExecutionQuery } from "../../sdk/model/filters.js";
import { LIVE_STATUSES } from "../../sdk/model/lifecycle.js";
import { memoryNeeded } from "./claim.js";
import { type Database, param, preparedQuery, statement, unindexed } from "./database.js";
import { isHeld, isUnfinished } from "./lifecycle.js";
import { recordset } from "./recordset.js";
import { executions, hasStatus } from "./schema.js";

const all = getTableColumns(executions);

/** A summary and the few columns that the engine needs with it. It is read once for each execution that is awaited. */
const summaryColumns = {
  ...(Object.fromEntries(SUMMARY_FIELDS.map((field) => [field, all[field]])) as Pick<
    typeof all,
    (typeof SUMMARY_FIELDS)[number]
  >),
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

function matching({
  namespace,
  workflowId,
  status,
  held,
  within,
  parentId,
}: ExecutionQuery): SQL | undefined {
  return and(
    namespace === undefined ? undefined : eq(all.namespace, namespace),
    workflowId === undefined ? undefined : eq(all.workflowId, workflowId),
    parentId === undefined ? undefined : eq(all.parentId, parentId),
    status && (status.length > 0 ? hasStatus(...status) : sql`false`),
    held === undefined ? undefined : held ? isHeld : not(isHeld),
    within && inArray(all.namespace, [...within]),
  );
}

/** Newest first. */
export async function listExecutions(
  db: Database,
  search: ExecutionQuery,
  limit: number,
  before?: string,
): Promise<ExecutionRow[]> {
  // One status at a time, because the index on status is in order of id only within a status.
  const searches = search.status
    ? [...new Set(search.status)].map((one) => ({ ...search, status: [one] }))
    : [search];
  const pages = await Promise.all(
    searches.map((each) =>
      db
        .select(summaryColumns)
        .from(executions)
        .where(and(matching(each), before === undefined ? undefined : lt(all.id, before)))
        .orderBy(desc(all.id))
        .limit(limit),
    ),
  );
  return pages
    .flat()
    .sort((a, b) => (a.id < b.id ? 1 : -1))
    .slice(0, limit);
}

export async function countExecutions(db: Database, search: ExecutionQuery): Promise<number> {
  const [row] = await db.select({ count: count() }).from(executions).where(matching(search));
  return row?.count ?? 0;
}

export const CHANGES_PER_READ = 500;

export type ChangedRow = ChangeMark & Pick<Row, "status" | "version" | "held">;

/** A place in the order of changes, in microseconds on the database's clock. */
export interface ChangeMark {
  readonly at: number;
  readonly id: string;
}

const microseconds = (time: SQL | typeof changedAt): SQL<number> =>
  sql`(extract(epoch from ${time}) * 1e6)::bigint`.mapWith(Number);

export async function databaseTime(db: Database): Promise<number> {
  const [row] = await db.select({ now: microseconds(sql`now()`) }).from(sql`(select) as nothing`);
  return row?.now ?? 0;
}

/** The executions whose row changed after the mark, in order of change. */
export function listChanged(db: Database, search: ExecutionQuery, after: ChangeMark): Promise<ChangedRow[]> {
  const time = sql`'epoch'::timestamptz + ${after.at}::bigint * interval '1 microsecond'`;
  return db
    .select({
      id: all.id,
      status: all.status,
      version: all.version,
      held: all.held,
      at: microseconds(changedAt),
    })
    .from(executions)
    .where(
      and(
        sql`${changedAt} >= ${time} and (${changedAt} > ${time} or ${all.id} > ${after.id})`,
        matching(search),
      ),
    )
    .orderBy(changedAt, all.id)
    .limit(CHANGES_PER_READ);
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

export async function listUnfinished(
  db: Database,
  { definitionIds, after, limit }: PageOfVersions,
): Promise<UnfinishedRow[]> {
  const isWanted = and(unindexed(isUnfinished), ofVersions, gt(all.id, after));
  const pages = await Promise.all(
    [...LIVE_STATUSES, "ABORTED" as const].map((status) =>
      db
        .select({ id: all.id, definitionId: all.definitionId })
        .from(executions)
        .where(and(hasStatus(status), isWanted))
        .orderBy(all.id)
        .limit(limit)
        .execute({ definitionIds }),
    ),
  );
  return pages
    .flat()
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .slice(0, limit);
}

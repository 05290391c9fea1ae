import { and, count, desc, eq, gte, inArray, isNotNull, isNull, lt, lte, type SQL, sql } from "drizzle-orm";
import type { CheckedQuery } from "../../sdk/model/checked-filter.js";
import { type ExecutionStatus, FAILED_STATUSES, LIVE_STATUSES } from "../../sdk/model/lifecycle.js";
import type { Database } from "./database.js";
import { type ExecutionRow, firstOfEach, summaryColumns } from "./executions.js";
import { isHeld, isPaused, isUndoBlocked } from "./lifecycle.js";
import { executions, hasStatus, searchTerms } from "./schema.js";
import { rarestOf, termsOf } from "./search-terms.js";

export interface Search extends CheckedQuery {
  readonly createdAfter?: number;
  readonly createdBefore?: number;
  /** No execution that matches has an id outside these. They find a span of time without an index of its own. */
  readonly lowestId?: string;
  readonly highestId?: string;
}

// PostgreSQL cannot parse JSON that holds a NUL, so these read the error's text. A quote inside a JSON string is
// escaped, and the error's own fields come before those of its causes.
const errorField = (name: string, pattern: string): SQL =>
  sql`substring(error from ${`"${name}":${pattern}`})`;
const firstLine = (name: string): SQL =>
  sql`regexp_replace(left(${errorField(name, String.raw`"((?:[^"\\]|\\["\\])*)`)}, 300), ${String.raw`\\(.)`}, ${String.raw`\1`}, 'g')`;

/** As JSON. */
export const errorNodeId: SQL = errorField("nodeId", String.raw`(null|"(?:[^"\\]|\\.)*")`);

/** The same for errors that differ only in their ids, numbers and addresses. */
export const errorPattern: SQL = sql`(${firstLine("name")} || ': ' || regexp_replace(${firstLine("message")}, ${String.raw`[^\s"'(),]*[\d@][^\s"'(),]*`}, '*', 'g'))`;

const given = <Value>(
  value: Value | undefined,
  condition: (value: Value) => SQL | undefined,
): SQL | undefined => (value === undefined ? undefined : condition(value));

const flag = (value: boolean | undefined, condition: SQL): SQL | undefined =>
  given(value, (wanted) => (wanted ? condition : sql`(${condition}) is not true`));

/** The statuses that a match can have, as far as that is known. */
function statusesOf({ status, failedAt, error, paused }: Search): readonly ExecutionStatus[] | undefined {
  if (status) return [...new Set(status)];
  if ((failedAt ?? error) !== undefined) return FAILED_STATUSES;
  return paused ? [...LIVE_STATUSES, "ABORTED"] : undefined;
}

function inIdRange(id: SQL, { lowestId, highestId }: Search): SQL | undefined {
  return and(
    given(lowestId, (lowest) => gte(id, lowest)),
    given(highestId, (highest) => lte(id, highest)),
  );
}

export function matching(search: Search): SQL | undefined {
  // As a subquery with a value, the planner cannot choose to begin with it.
  const hasTerm = (term: string): SQL =>
    sql`(select true from ${searchTerms} has where has.term = ${term} and has.execution_id = ${executions}.id)`;
  return and(
    ...termsOf(search).map(hasTerm),
    inIdRange(sql`${executions.id}`, search),
    given(search.idSuffix, (suffix) => sql`right(${executions.id}::text, ${suffix.length}) = ${suffix}`),
    given(search.ids, (ids) => inArray(executions.id, [...ids])),
    given(search.namespace, (namespace) => eq(executions.namespace, namespace)),
    given(search.within, (within) => inArray(executions.namespace, [...within])),
    given(search.workflowId, (id) => eq(executions.workflowId, id)),
    given(search.parentId, (id) => eq(executions.parentId, id)),
    given(search.restartOf, (id) => and(eq(executions.originId, id), isNull(executions.firstId))),
    given(statusesOf(search), (statuses) => (statuses.length > 0 ? hasStatus(...statuses) : sql`false`)),
    given(search.createdAfter, (time) => gte(executions.createdAt, time)),
    given(search.createdBefore, (time) => lt(executions.createdAt, time)),
    given(search.failedAt, (nodeId) => eq(errorNodeId, JSON.stringify(nodeId))),
    given(search.error, (error) => sql`${error} in (${firstLine("name")}, ${errorPattern})`),
    flag(search.held, isHeld),
    flag(search.paused, isPaused),
    flag(search.root, isNull(executions.parentId)),
    flag(search.continued, isNotNull(executions.continuedAsId)),
    flag(search.undoBlocked, isUndoBlocked),
  );
}

/** The ids of the executions that match, found by way of one term, whatever the planner's statistics say. */
function foundBy(term: string, search: Search, before?: string): SQL {
  const id = sql`execution_id`;
  return sql`select ${id} from ${searchTerms} found
    where ${and(
      sql`term = ${term}`,
      inIdRange(id, search),
      given(before, (last) => lt(id, last)),
    )}
      and (select coalesce(${matching(search)}, false) from ${executions} where id = found.execution_id)`;
}

/** A condition for all the executions that match. */
export async function allMatching(db: Database, search: Search): Promise<SQL | undefined> {
  const term = await rarestOf(db, termsOf(search));
  return term === undefined ? matching(search) : sql`id = any(array(${foundBy(term, search)}))`;
}

/** The newest rows that meet a condition. */
type Read<Row> = (condition: SQL | undefined) => Promise<Row[]>;

async function newest<Row extends { id: string }>(
  db: Database,
  search: Search,
  limit: number,
  before: string | undefined,
  read: Read<Row>,
): Promise<Row[]> {
  const term = await rarestOf(db, termsOf(search));
  if (term !== undefined)
    return read(
      sql`id = any(array(${foundBy(term, search, before)} order by execution_id desc limit ${limit}))`,
    );
  const isEarlier = given(before, (last) => lt(executions.id, last));
  const statuses = statusesOf(search) ?? [];
  if (statuses.length < 2) return read(and(matching(search), isEarlier));
  const conditions = statuses.map((status) => and(matching({ ...search, status: [status] }), isEarlier));
  return read(firstOfEach(conditions, sql`id desc`, limit));
}

/** Newest first. */
export function listExecutions(
  db: Database,
  search: Search,
  limit: number,
  before?: string,
): Promise<ExecutionRow[]> {
  return newest(db, search, limit, before, (condition) =>
    db.select(summaryColumns).from(executions).where(condition).orderBy(desc(executions.id)).limit(limit),
  );
}

const { id, namespace, workflowId, definitionId, firstId, parentId, rootId } = executions;
const matchColumns = { id, namespace, workflowId, definitionId, firstId, parentId, rootId };

export type Match = Pick<typeof executions.$inferSelect, keyof typeof matchColumns>;

/** The same with only what a bulk operation chooses by. */
export function listMatches(db: Database, search: Search, limit: number, before?: string): Promise<Match[]> {
  return newest(db, search, limit, before, (condition) =>
    db.select(matchColumns).from(executions).where(condition).orderBy(desc(id)).limit(limit),
  );
}

export async function countExecutions(db: Database, search: Search): Promise<number> {
  const term = await rarestOf(db, termsOf(search));
  const [row] = await (term === undefined
    ? db.select({ count: count() }).from(executions).where(matching(search))
    : db.select({ count: count() }).from(sql`(${foundBy(term, search)}) matches`));
  return row?.count ?? 0;
}

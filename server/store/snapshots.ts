import { type SQL, sql } from "drizzle-orm";
import { type Database, param, preparedQuery } from "./database.js";
import { type ExecutionWithInput, stateColumns } from "./executions.js";
import { type InboxRow, parsePendingRows, pendingRows } from "./inbox.js";
import { lastRows, type StoredHead } from "./journal.js";
import { executions, journal } from "./schema.js";

// PostgreSQL stores a row up to this size inline, so reading its entries with its head costs nothing more.
const SHORT_ROW_BYTES = 1800;

/** All that it takes to bring an execution into memory, as of one moment. */
export interface Snapshot extends ExecutionWithInput {
  /** Each with its entries, if they are short. */
  readonly heads: readonly (StoredHead & {
    readonly entries: string | null;
    readonly sharedBytes: number | null;
  })[];
  readonly pending: readonly InboxRow[];
}

const ownId = sql`${executions}.id`;
const lastNode = sql`(select max(node) from ${journal} where execution_id = ${ownId})`;

/** Each node's head as JSON, beside this expression for the entries of its row. */
function headsWith<Heads>(entries: SQL): SQL<Heads> {
  return sql`(
    select coalesce(json_agg(json_build_object(
      'node', last.node, 'position', position, 'head', head, 'entries', ${entries}, 'sharedBytes', last.shared_bytes)), '[]')
    from ${lastRows(ownId, lastNode)})`;
}

const selectSnapshots = preparedQuery((db) =>
  db
    .select({
      ...stateColumns,
      input: executions.input,
      parsedInput: executions.parsedInput,
      heads: headsWith<Snapshot["heads"]>(
        sql`case when octet_length(entries) <= ${sql.raw(String(SHORT_ROW_BYTES))} then entries end`,
      ),
      pending: pendingRows(ownId, sql`0`).mapWith(parsePendingRows),
    })
    .from(executions)
    .where(sql`id = any(${param("ids")}::uuid[])`)
    .prepare("snapshots"),
);

const { id, namespace, workflowId, definitionId, version, layout, held, owner, keyScopes } = stateColumns;
const { createdAt, startAt, endedAt, deadlineAt, cancelRequested, awaitsForkCopy, forkedAtPosition } =
  stateColumns;

const selectMoveStates = preparedQuery((db) =>
  db
    .select({
      ...{ id, namespace, workflowId, definitionId, version, layout, held, owner, keyScopes },
      ...{ createdAt, startAt, endedAt, deadlineAt, cancelRequested, awaitsForkCopy, forkedAtPosition },
      /** Changes with every update of the row. */
      stamp: sql<string>`${executions}.xmin::text`,
      heads: headsWith<readonly StoredHead[]>(sql`null`),
      pending: pendingRows(ownId, sql`0`).mapWith(parsePendingRows),
    })
    .from(executions)
    .where(sql`id = any(${param("ids")}::uuid[])`)
    .prepare("moveStates"),
);

/** All that it takes to decide whether an execution can move to another graph, as of one moment. */
export type MoveState = Awaited<ReturnType<ReturnType<typeof selectMoveStates>["execute"]>>[number];

export function readMoveStates(db: Database, ids: readonly string[]): Promise<MoveState[]> {
  return selectMoveStates(db).execute({ ids });
}

export function readSnapshots(db: Database, ids: readonly string[]): Promise<Snapshot[]> {
  return selectSnapshots(db).execute({ ids });
}

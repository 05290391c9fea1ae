import { type SQL, sql } from "drizzle-orm";
import { type Claim, type Claimed, claimPart, memoryNeeded } from "./claim.js";
import { type Database, param, statement, unindexed } from "./database.js";
import { encodeCreated, insertParts, type NewExecution } from "./insert-executions.js";
import type { JournalRow } from "./journal.js";
import { undoStatusAtEnd } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { commitCounts, executions, hasStatus, inbox, journal, sharedValues, undos, waits } from "./schema.js";
import type { ValueRow } from "./shared-values.js";

const states = recordset("states", executions, [
  "id",
  "status",
  "error",
  "endedAt",
  "needsCleanup",
  "owner",
  "wakeAt",
  "wakeNow",
  "inboxCount",
  "pendingBytes",
  "continuedAsId",
  "undoId",
]);
const openedWaits = recordset("opened", waits, [
  "executionId",
  "id",
  "namespace",
  "workflowId",
  "node",
  "nodeId",
  "name",
  "names",
  "decisions",
  "message",
  "since",
  "expiresAt",
  "open",
]);
const answeredWaits = recordset("done", waits, ["executionId", "node", "id", "answer"]);
const failedNodes = recordset("failed", waits, ["executionId", "node"]);
const takenRows = recordset("taken", inbox, ["executionId", "number"]);
const droppedSignals = recordset("dropped", inbox, ["executionId", "number"]);
const timedSignals = recordset("timed", inbox, ["executionId", "number", "expiresAt"]);
const begunWork = recordset("begun", undos, [
  "undoId",
  "key",
  "position",
  "node",
  "revision",
  "messageId",
  "correlationId",
  "message",
  "bytes",
]);
const workResults = recordset("returned", undos, ["undoId", "key", "result", "bytes"]);

/** `inboxCount` is how much of the inbox the owner has read. */
export type ExecutionState = RowOf<typeof states>;
export type NewWait = RowOf<typeof openedWaits>;

/** Rows to write together. No execution is in both `created` and `states`. */
export interface Writes {
  readonly created: NewExecution[];
  readonly states: ExecutionState[];
  readonly journal: JournalRow[];
  readonly values: ValueRow[];
  readonly openedWaits: NewWait[];
  readonly answeredWaits: RowOf<typeof answeredWaits>[];
  /** Their waits are closed. */
  readonly failedNodes: RowOf<typeof failedNodes>[];
  readonly takenRows: RowOf<typeof takenRows>[];
  /** Signals that no wait took. Their idempotency keys are free again, so that a redelivery counts. */
  readonly droppedSignals: RowOf<typeof droppedSignals>[];
  /** Early signals whose time has begun to count. */
  readonly timedSignals: RowOf<typeof timedSignals>[];
  /** Work that can be undone, and may begin once this is on disk. A row that exists stays as it is. */
  readonly begunWork: RowOf<typeof begunWork>[];
  readonly workResults: RowOf<typeof workResults>[];
}

export function noWrites(): Writes {
  return {
    created: [],
    states: [],
    journal: [],
    values: [],
    openedWaits: [],
    answeredWaits: [],
    failedNodes: [],
    takenRows: [],
    droppedSignals: [],
    timedSignals: [],
    begunWork: [],
    workResults: [],
  };
}

export interface Commit {
  readonly serverId: string;
  /** One more than the server's last, so that a commit that is sent twice is applied once. */
  readonly number: number;
  readonly writes: Writes;
  readonly claim?: Claim;
}

export interface Committed {
  /** Of the created executions that `mayBeRefused`, those that were not. */
  readonly keyed: readonly string[];
  readonly claimed: readonly Claimed[];
}

// JSON escapes every control character, so this one can separate the rows' text with no second round of escaping.
const SEPARATOR = "\u001e";
const fenced = sql`exists (select from fence)`;

const COMMITS_PER_BLOCK = sql.raw("64");
const thisNumber = sql`${param("number")}::bigint`;

/** Finds the server's row in `commitCounts`, if its last commit has this number. */
function lastCommitIs(number: SQL): SQL {
  return sql`server_id = ${param("serverId")} and block = (${number}) / ${COMMITS_PER_BLOCK} and count = ${number}`;
}

const fence = sql`fence as (
  update ${commitCounts} set count = count + 1, block = (count + 1) / ${COMMITS_PER_BLOCK}, committed_at = now()
  where ${lastCommitIs(sql`${thisNumber} - 1`)} returning 1)`;

const isUnfinishedState = sql`states.ended_at is null or states.status = 'ABORTED'`;

const PARTS = {
  ...insertParts(fenced),
  // An inbox row that the owner has not read yet sets `wake_now`, so no wake-up is lost. If the execution has
  // succeeded, it sets `needs_cleanup` instead, which reports the signal as unused. A cancel request that comes too late
  // for an execution that continues as new stays, for its successor.
  states: sql`updated as (
    update ${executions} e
    set status = states.status, error = states.error, ended_at = states.ended_at, owner = states.owner,
        needs_cleanup = states.needs_cleanup or (states.status = 'SUCCESS' and e.inbox_count > states.inbox_count),
        changed_at = now(),
        cancel_requested = e.cancel_requested and (${isUnfinishedState} or states.continued_as_id is not null),
        continued_as_id = coalesce(e.continued_as_id, states.continued_as_id),
        undo_id = coalesce(states.undo_id, e.undo_id),
        undo_status = case when ${isUnfinishedState} then e.undo_status
          else ${undoStatusAtEnd(sql`states.status`, sql`coalesce(states.undo_id, e.undo_id)`)} end,
        wake_at = states.wake_at,
        pending_bytes = greatest(states.pending_bytes, case when e.inbox_count > states.inbox_count then e.pending_bytes end),
        wake_now = states.wake_now or (states.status in ('RUNNING', 'WAITING') and e.inbox_count > states.inbox_count)
    from ${states.rows} where e.id = states.id and ${fenced} returning e.id)`,
  // In a `from` clause, `unnest` would first copy its rows aside, and a large batch to a temporary file.
  journal: sql`appended as (
    insert into ${journal} (execution_id, node, position, head, entries, shared_bytes)
    select execution_id, node, position, head, coalesce(entries, ''), shared_bytes from (
      select unnest(${param("executionIds")}::text::uuid[]) as execution_id,
        unnest(${param("nodes")}::text::smallint[]) as node,
        unnest(${param("positions")}::text::bigint[]) as position,
        unnest(string_to_array(${param("heads")}::text, chr(30))) as head,
        unnest(string_to_array(${param("entries")}::text, chr(30))) as entries,
        unnest(${param("sharedBytes")}::text::integer[]) as shared_bytes) batch
    where ${fenced})`,
  values: sql`shared as (
    insert into ${sharedValues} (family_id, id, base_id, content)
    select unnest(${param("familyIds")}::text::uuid[]), unnest(${param("valueIds")}::text::uuid[]),
      unnest(${param("baseIds")}::text::uuid[]), unnest(string_to_array(${param("contents")}::text, chr(30)))
    where ${fenced})`,
  openedWaits: sql`waiting as (
    insert into ${waits} (${openedWaits.columns}) select * from ${openedWaits.rows} where ${fenced})`,
  answeredWaits: sql`released as (
    update ${waits} w set open = false, answered = true, answer = done.answer from ${answeredWaits.rows}
    where (w.execution_id, w.node, w.id) = (done.execution_id, done.node, done.id) and ${fenced})`,
  // One statement cannot update a row twice.
  failedNodes: sql`closed as (
    update ${waits} w set open = false from ${failedNodes.rows}
    where (w.execution_id, w.node) = (failed.execution_id, failed.node) and ${unindexed(sql`w.open`)}
      and w.id <> all(${param("answeredIds")}::text::uuid[]) and ${fenced})`,
  takenRows: sql`consumed as (
    update ${inbox} i set taken = true, content = null from ${takenRows.rows}
    where (i.execution_id, i.number) = (taken.execution_id, taken.number) and ${fenced})`,
  droppedSignals: sql`expired as (
    update ${inbox} i set taken = true, content = null, idempotency_key = null, series_key = null from ${droppedSignals.rows}
    where (i.execution_id, i.number) = (dropped.execution_id, dropped.number) and ${fenced})`,
  timedSignals: sql`expiring as (
    update ${inbox} i set expires_at = timed.expires_at, keep_ms = null from ${timedSignals.rows}
    where (i.execution_id, i.number) = (timed.execution_id, timed.number) and ${fenced})`,
  begunWork: sql`undoable as (
    insert into ${undos} (${begunWork.columns}) select * from ${begunWork.rows} where ${fenced} on conflict do nothing)`,
  workResults: sql`with_result as (
    update ${undos} u set result = returned.result, bytes = u.bytes + returned.bytes from ${workResults.rows}
    where (u.undo_id, u.key) = (returned.undo_id, returned.key) and ${fenced})`,
  claim: claimPart(fenced, true),
  claimNamed: claimPart(fenced, false),
} satisfies Record<string, SQL>;

type Part = keyof typeof PARTS;
type CommitStatement = (db: Database, values: object) => Promise<Partial<Committed>[]>;

// A statement for each combination of parts, since PostgreSQL sets up every part whether it has rows or not.
const statements = new Map<string, CommitStatement>();

function statementOf(parts: readonly Part[]): CommitStatement {
  const shape = parts.join();
  const known = statements.get(shape);
  if (known) return known;
  const keyed = sql`(select json_agg(id) from created where may_be_refused)`;
  const claimed = sql`(select json_agg(json_build_array(id, bytes) order by priority desc, id) from claimed)`;
  // A part runs when it is first read. The rows that the commit may wait for are locked before those that it claims,
  // or it would deadlock with a cancel that holds the first and wants the second.
  const updated = parts.includes("states") ? sql`(select count(*) from updated) as updated,` : sql``;
  const made = statement<object, Partial<Committed>>(sql`
    with ${sql.join([fence, ...parts.map((part) => PARTS[part])], sql`, `)}
    select ${updated} ${parts.includes("createdOnce") || parts.includes("createdWithTerms") ? keyed : sql`null`} as keyed,
           ${parts.includes("claim") || parts.includes("claimNamed") ? claimed : sql`null`} as claimed
    from fence`);
  statements.set(shape, made);
  return made;
}

/** A column of ids or numbers, as an array's text. */
function arrayOf<Row>(rows: readonly Row[], column: keyof Row): string {
  return `{${rows.map((row) => row[column] ?? "null").join()}}`;
}

function valueColumns(rows: readonly ValueRow[]): object {
  return {
    familyIds: arrayOf(rows, "familyId"),
    valueIds: arrayOf(rows, "id"),
    baseIds: arrayOf(rows, "baseId"),
    contents: rows.map((row) => row.content).join(SEPARATOR),
  };
}

function journalColumns(rows: readonly JournalRow[]): object {
  return {
    executionIds: arrayOf(rows, "executionId"),
    nodes: arrayOf(rows, "node"),
    positions: arrayOf(rows, "position"),
    sharedBytes: arrayOf(rows, "sharedBytes"),
    heads: rows.map((row) => row.head).join(SEPARATOR),
    entries: rows.map((row) => row.entries).join(SEPARATOR),
  };
}

/**
 * The group commit: one statement, so one round trip and one flush. Returns undefined, and writes nothing,
 * if the lease is revoked or this commit was applied before.
 */
export async function commit(
  db: Database,
  { serverId, number, writes, claim }: Commit,
): Promise<Committed | undefined> {
  const parts: Part[] = [];
  const values = { serverId, number };
  const add = <Row>(part: Part, rows: readonly Row[], encode: (rows: readonly Row[]) => object): void => {
    if (rows.length === 0) return;
    parts.push(part);
    Object.assign(values, encode(rows));
  };
  if (writes.created.length > 0) {
    const [form, encoded] = encodeCreated(writes.created);
    add(form, writes.created, () => encoded);
  }
  // In order of id, like other statements that lock several executions. A commit that still deadlocks is sent again.
  add("states", writes.states, (rows) => ({
    states: states.encode(rows.toSorted((a, b) => (a.id < b.id ? -1 : 1))),
  }));
  add("journal", writes.journal, journalColumns);
  add("values", writes.values, valueColumns);
  add("openedWaits", writes.openedWaits, (rows) => ({ opened: openedWaits.encode(rows) }));
  add("answeredWaits", writes.answeredWaits, (rows) => ({ done: answeredWaits.encode(rows) }));
  add("failedNodes", writes.failedNodes, (rows) => ({
    failed: failedNodes.encode(rows),
    answeredIds: arrayOf(writes.answeredWaits, "id"),
  }));
  add("takenRows", writes.takenRows, (rows) => ({ taken: takenRows.encode(rows) }));
  add("droppedSignals", writes.droppedSignals, (rows) => ({ dropped: droppedSignals.encode(rows) }));
  add("timedSignals", writes.timedSignals, (rows) => ({ timed: timedSignals.encode(rows) }));
  add("begunWork", writes.begunWork, (rows) => ({ begun: begunWork.encode(rows) }));
  add("workResults", writes.workResults, (rows) => ({ returned: workResults.encode(rows) }));
  add(claim?.limit === 0 ? "claimNamed" : "claim", claim ? [claim] : [], () => ({ ...claim }));
  const [row] = await statementOf(parts)(db, values);
  return row && { keyed: row.keyed ?? [], claimed: row.claimed ?? [] };
}

// It writes, and so waits for a synchronous standby. The commit may be visible here although the standby lacks it.
const readOutcome = statement<{ serverId: string; number: number; ids: readonly string[] }, Committed>(sql`
  update ${commitCounts} set committed_at = now() where ${lastCommitIs(thisNumber)}
  returning (select coalesce(json_agg(id), '[]') from ${executions} where id = any(${param("ids")}::uuid[])) as keyed,
         (select coalesce(json_agg(json_build_array(id, ${memoryNeeded})), '[]')
          from ${executions} where ${hasStatus("QUEUED", "WAITING")} and owner = server_id) as claimed`);

/**
 * What a commit whose answer was lost did, or undefined if the lease is revoked. `claimed` also holds
 * executions that the server had before.
 */
export async function readCommitOutcome(
  db: Database,
  { serverId, number, writes }: Commit,
): Promise<Committed | undefined> {
  const [row] = await readOutcome(db, {
    serverId,
    number,
    ids: writes.created.map((execution) => execution.id),
  });
  return row;
}

import { type SQL, sql } from "drizzle-orm";
import {
  bigint,
  boolean,
  check,
  customType,
  doublePrecision,
  index,
  integer,
  pgSchema,
  primaryKey,
  smallint,
  text,
  timestamp,
  uniqueIndex,
  uuid,
} from "drizzle-orm/pg-core";
import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import type { Link, Passed } from "../../sdk/format/plan.js";
import type { LimitRule } from "../../sdk/format/shared-limits.js";
import type { BulkCommand } from "../../sdk/model/bulk.js";
import type { ErrorCode } from "../../sdk/model/errors.js";
import type { Tags, Undo, UndoSummary } from "../../sdk/model/execution.js";
import type { StoredFailure } from "../../sdk/model/failure.js";
import type { ExecutionStatus, ServerRole } from "../../sdk/model/lifecycle.js";
import type { Limits } from "../../sdk/model/limits.js";
import {
  type Awaited,
  awaitsResume,
  CONSTRAINTS,
  concernsCleanup,
  dueAt,
  hasWakeup,
  holdsKeyedSlot,
  holdsServerSlot,
  isDebouncing,
  isReady,
  isUndoBlocked,
  needsPauseCheck,
  needsQueueTimer,
  type PauseState,
  queueTimerAt,
  type StoredUndoStatus,
} from "./lifecycle.js";

// Whatever a user wrote is kept as JSON in a text column: `text` and `jsonb` refuse NUL, and `jsonb` reorders keys.
const encoded = <Value>() =>
  customType<{ data: Value; driverData: string }>({
    dataType: () => "text",
    toDriver: (value) => JSON.stringify(value),
    fromDriver: (stored) => JSON.parse(stored),
  })();

/** Milliseconds since 1970 on the engine's clock. Only leases and `changedAt` use the database's. */
const engineTime = doublePrecision;
const flag = () => boolean().notNull().default(false);
const counter = () => bigint({ mode: "number" });

// Not exported, so that drizzle-kit leaves creating it to `migrate`, which keeps its own table there.
const millrace = pgSchema("millrace");

/** One row. */
export const settings = millrace.table("settings", {
  id: boolean().primaryKey().default(true),
  /** Raised by each change to workflows or limits, so that servers know when to read them again. */
  changeCount: integer().notNull().default(0),
  /** From `setLimits`. They win over `serverLimits`. */
  limits: encoded<Partial<Limits>>(),
  /** The limits in force from servers' own options. They outlast the server that set them. */
  serverLimits: encoded<Partial<Limits>>(),
  /** Never less than the length of the admission queue without children, which is counted only when this reaches capacity. */
  queueLengthBound: integer().notNull().default(0),
  secret: text().notNull(),
});

export interface CallerSchemas {
  readonly input: JsonObject | null;
  readonly signals: Readonly<Record<string, JsonObject>>;
}

/** Every graph of every workflow, newer ones with higher ids. Graphs that differ only in their schemas share a `version`. */
export const definitions = millrace.table(
  "definitions",
  {
    id: integer().primaryKey().generatedAlwaysAsIdentity(),
    namespace: text().notNull(),
    workflowId: text().notNull(),
    version: text().notNull(),
    revision: integer().notNull().default(1),
    definition: encoded<WorkflowDefinition>().notNull(),
    functions: encoded<readonly string[]>().notNull(),
    autoResume: boolean().notNull(),
    hasSchedules: flag(),
    /** The shared limits that it declares, if any. */
    limitRules: encoded<readonly LimitRule[]>(),
    /** Only temporary servers load it, so that they share no executions with the others. */
    isTemporary: flag(),
    /** A long-running worker has loaded it, now or earlier. */
    wasServed: flag(),
    schemas: encoded<CallerSchemas>().notNull(),
    /** The settings' `changeCount` when it last changed, so that servers read only what is new to them. */
    changeCount: integer().notNull().default(0),
  },
  (table) => [
    index("definitions_by_version").on(table.namespace, table.workflowId, table.version),
    index("definitions_by_change").on(table.changeCount),
  ],
);

/** Which version of each workflow is current. */
export const workflows = millrace.table(
  "workflows",
  {
    namespace: text().notNull(),
    workflowId: text().notNull(),
    /** Null once it has been removed. */
    definitionId: integer().references(() => definitions.id),
    /** The version that was last deployed through the API, until a worker's files take its place. */
    deployedId: integer(),
    changeCount: integer().notNull().default(0),
    /** Every tick of its schedules up to this time has been dealt with. */
    scheduledThrough: engineTime(),
    paused: flag(),
    /** After a pause or unpause: its executions with a lower id have yet to be marked. */
    unmarkedBefore: uuid(),
  },
  (table) => [
    primaryKey({ columns: [table.namespace, table.workflowId] }),
    index("workflows_by_change").on(table.changeCount),
    index("workflows_to_mark").on(table.unmarkedBefore).where(sql`unmarked_before is not null`),
  ],
);

/** The schedules of current workflows. */
export const schedules = millrace.table(
  "schedules",
  {
    namespace: text().notNull(),
    workflowId: text().notNull(),
    /** The same in every version that has this schedule. */
    name: text().notNull(),
    /** When it was deployed, unless that was in stored format 1. No earlier tick runs. */
    since: engineTime(),
    /** What its last tick started. */
    lastExecutionId: uuid(),
  },
  (table) => [primaryKey({ columns: [table.namespace, table.workflowId, table.name] })],
);

/** A row is a lease. Deleting it revokes the lease, since every commit must update its row in `commitCounts`. */
export const servers = millrace.table("servers", {
  id: uuid().primaryKey(),
  host: text().notNull(),
  pid: integer().notNull(),
  leaseMs: integer().notNull(),
  renewedAt: timestamp({ withTimezone: true }).notNull().defaultNow(),
  /** The `changeCount` of the settings when it last read them. */
  seenChangeCount: integer().notNull().default(0),
  role: text().$type<ServerRole>().notNull().default("worker"),
  /** The versions that it has loaded. */
  definitionIds: integer().array().notNull().default([]),
  /** Its own options that hold for all servers. */
  limits: encoded<Partial<Limits>>(),
  autoResume: boolean().notNull().default(false),
  /** The rights of the API keys that it accepts, by their fingerprints. */
  keys: encoded<
    Readonly<Record<string, { name: string | null; role: string; namespaces?: readonly string[] }>>
  >(),
});

/** One row for each lease, which each of its commits updates. */
export const commitCounts = millrace.table(
  "commit_counts",
  {
    serverId: uuid()
      .notNull()
      .references(() => servers.id, { onDelete: "cascade" }),
    /**
     * `count` divided by a constant. While an old snapshot is open, as in `pg_dump`, every version of the row is kept.
     * With this in the key a commit reads only the latest few, and not one for each commit since the snapshot.
     */
    block: counter().notNull().default(0),
    /** The number of its last commit. */
    count: counter().notNull().default(0),
    committedAt: timestamp({ withTimezone: true }),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.block] })],
);

export interface Fork {
  readonly kind: "restart" | "retry" | "resume" | "redo";
  /** The index of the node that was named. */
  readonly node?: number;
}

/**
 * A node's deliveries past the position `after` get their idempotency keys from this execution id. So keys stay the
 * same through a resume or retry, and differ between restarts. `at` is the earliest time at which they count as arrived.
 */
export type KeyScope = readonly [executionId: string, after: number, at: number];

/** What the journal of an execution that has moved has under one node index. */
export interface NodeLayout {
  readonly id: string;
  /** The graph no longer has it. */
  readonly retired?: true;
  /** For a retired wait, its signals. The idempotency keys of those that it took still count. */
  readonly signals?: readonly string[];
  readonly passed?: Passed;
  /** How many slots its links have taken, in this graph and earlier ones. */
  readonly slots?: number;
  /** In the order of the node's links. Without `earlier`, that is the `history`. */
  readonly inputs?: readonly Partial<Pick<Link, "slot" | "after" | "history" | "earlier">>[];
}

/** By node index. An index is never given to another node, so journal rows and idempotency keys stay valid. */
export type Layout = readonly NodeLayout[];

/**
 * Finds executions by way of `executions_by_status`. That index is on an expression so that only this can use it:
 * on stale statistics the planner would take it over the narrow indexes, and read every waiting execution.
 */
export function hasStatus(...statuses: readonly ExecutionStatus[]): SQL {
  const list = sql
    .join(
      statuses.map((status) => sql`${status}`),
      sql`, `,
    )
    .inlineParams();
  return statuses.includes("SUCCESS")
    ? sql`status in (${list})`
    : sql`(status || '') in (${list}) and status <> 'SUCCESS'`;
}

export interface UndoCounts extends Omit<UndoSummary, "status"> {
  /** How many of those that are done were `NOT_NEEDED`. */
  readonly notNeeded: number;
}

/** `lifecycle.ts` describes the states that a row can be in. */
export const executions = millrace.table(
  "executions",
  {
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().primaryKey(),
    definitionId: integer().notNull(),
    namespace: text().notNull(),
    workflowId: text().notNull(),
    version: text().notNull(),
    /** Null until it first moves to another graph. */
    layout: encoded<Layout>(),
    status: text().$type<ExecutionStatus>().notNull(),
    /** Why it is held, as a sentence. */
    held: encoded<string>(),
    paused: text().$type<PauseState>(),
    pauseRequested: flag(),
    /** It was unpaused with signals to take. No deadline, and no parent's limit, ends it before this time. */
    graceUntil: engineTime(),
    priority: integer().notNull(),
    /** JSON, or a reference to a shared value, like `parsedInput`. */
    input: text().notNull(),
    /** The result of the workflow's input schema, where that differs from the input. */
    parsedInput: text(),
    /** The size of the shared values that those two refer to. */
    sharedBytes: integer(),
    /** It was started without input. `input` is then `{}`, but a schema may treat the two differently. */
    inputOmitted: flag(),
    metadata: encoded<JsonObject>(),
    /** A digest, like `concurrencyKey`, so that any text fits an index. */
    idempotencyKey: text(),
    key: encoded<string>(),
    /** The id of its key's row in `keys`. */
    keyId: text(),
    tags: encoded<Tags>(),
    /** A digest. Starts that have the same join it, for as long as it is delayed or awaits a slot. */
    debounceId: text(),
    startedBy: encoded<string>(),
    /** Identifies the holder of the access token that started it. Unlike `startedBy`, no other caller can share it. */
    tokenSubject: encoded<string>(),
    /** The W3C `traceparent` of its start and, after a space, any `tracestate`. */
    traceContext: text(),

    /** `search.ts` reads this JSON as text, and needs the error's own fields to come before its causes. */
    error: encoded<StoredFailure>(),
    createdAt: engineTime().notNull(),
    startAt: engineTime(),
    endedAt: engineTime(),
    /** When its workflow's `deadlineMs` runs out. */
    deadlineAt: engineTime(),
    changedAt: timestamp({ withTimezone: true }).notNull().defaultNow(),

    /** The server that holds it in memory. */
    owner: uuid(),
    /** When the earliest timer of a parked execution is due. */
    wakeAt: engineTime(),
    wakeNow: flag(),
    /** How many inbox rows and cancel requests it has been sent. */
    inboxCount: integer().notNull().default(0),
    /** About how large the messages and signals are that it has yet to deal with, so that a claim takes what fits. */
    pendingBytes: counter().notNull().default(0),
    cancelRequested: flag(),
    needsCleanup: flag(),

    awaits: text().$type<Awaited>(),
    awaitedId: uuid(),

    /** Set once it has rows in `undos`, which have this id. A fork that takes them over has the same. */
    undoId: uuid(),
    undoStatus: text().$type<StoredUndoStatus>(),
    /** Set once its undo has begun. */
    undoCounts: encoded<UndoCounts>(),
    undoIsManual: flag(),
    /** Its workflow has an `onEnd`, and it is not being stopped for a fork. */
    owesOnEnd: flag(),

    /** While it awaits a slot, the queue of the limit that was full when it was last considered. */
    slotQueue: text(),
    concurrencyKey: text(),
    concurrencyLimit: integer(),
    /** It is a fork that took over its origin's slot under `concurrencyKey`, and holds that even while queued. */
    inheritsSlot: flag(),
    /** For a child of a recursive workflow with a `concurrency` limit: the first execution of each ancestor. */
    ancestorIds: encoded<readonly string[]>(),

    parentId: uuid(),
    /** For a child: the first execution of its topmost ancestor, which stays the same through resumes and retries. */
    rootId: uuid(),
    depth: smallint().notNull().default(0),
    /** It continues a child that its parent had stopped waiting for, and so goes on when that parent succeeds. */
    isDetached: flag(),

    /** For a child, or a fork that has its origin's journal: the first execution of those that it shares values with. */
    familyId: uuid(),

    /** For a fork: the execution that it was made from. */
    originId: uuid(),
    continuedAsId: uuid(),
    /** For a successor: the first execution of that line. */
    firstId: uuid(),
    fork: encoded<Fork>(),
    awaitsForkCopy: flag(),
    /** The journal positions up to this one are its origin's. */
    forkedAtPosition: counter().notNull().default(0),
    /** By node index, oldest first. */
    keyScopes: encoded<readonly (readonly KeyScope[] | null)[]>(),
    /** How many times in a row a server died holding it or its origins, with no attempt recorded in between. */
    crashCount: smallint().notNull().default(0),
  },
  (table) => [
    index("executions_by_workflow").on(table.workflowId, table.id),
    index("executions_by_status").on(sql`(status || '')`, table.id).where(sql`status <> 'SUCCESS'`),
    index("executions_by_change").on(table.changedAt),
    index("executions_by_parent").on(table.parentId, table.id).where(sql`parent_id is not null`),
    index("executions_by_origin").on(table.originId).where(sql`origin_id is not null`),
    index("executions_by_first").on(table.firstId, table.id).where(sql`first_id is not null`),
    index("executions_by_family").on(table.familyId).where(sql`family_id is not null`),
    uniqueIndex("executions_by_key")
      .on(table.namespace, table.workflowId, table.idempotencyKey)
      .where(sql`idempotency_key is not null`),
    uniqueIndex("executions_debouncing").on(table.debounceId).where(isDebouncing),
    index("executions_due").on(dueAt).where(hasWakeup),
    index("executions_ready").on(table.priority.desc().nullsFirst(), table.id).where(isReady),
    index("executions_queued")
      .on(table.slotQueue, table.priority.desc().nullsFirst(), table.id)
      .where(sql`slot_queue is not null`),
    index("executions_in_slots")
      .on(table.namespace, table.workflowId, table.concurrencyKey)
      .where(sql`(${holdsServerSlot}) or (${holdsKeyedSlot})`),
    index("executions_by_queue_timer").on(queueTimerAt).where(needsQueueTimer),
    index("executions_to_check_pause").on(table.id).where(needsPauseCheck),
    index("executions_to_repair").on(table.id).where(sql`(${awaitsResume}) or ${isUndoBlocked}`),
    index("executions_to_clean_up").on(table.id).where(concernsCleanup),
    ...Object.entries(CONSTRAINTS).map(([name, condition]) => check(name, condition)),
  ],
);

/** One row for each key and tag of an execution, so that a search reads only those that match, newest first. */
export const searchTerms = millrace.table(
  "search_terms",
  { term: text().notNull(), executionId: uuid().notNull() },
  (table) => [
    primaryKey({ columns: [table.term, table.executionId] }),
    index("search_terms_by_execution").on(table.executionId),
  ],
);

/** Whether either of a key's executions still holds it follows from that execution's row. */
export const keys = millrace.table("keys", {
  /** A digest of the namespace, the workflow and the key. */
  id: text().primaryKey(),
  /** The latest execution. Null while the key has only kept signals. */
  executionId: uuid(),
  /** An earlier execution, which may still be stopping or being undone. */
  earlierId: uuid(),
});

/** Append-only. A row is a run of one node's entries; SQL never looks into `head` or `entries`. */
export const journal = millrace.table(
  "journal",
  {
    executionId: uuid().notNull(),
    /** The last position in the row. Positions count through the whole execution. */
    position: counter().notNull(),
    node: smallint().notNull(),
    head: text().notNull(),
    entries: text().notNull(),
    /** The size of the shared values that the entries refer to, if they refer to any. */
    sharedBytes: integer(),
  },
  (table) => [primaryKey({ columns: [table.executionId, table.node, table.position] })],
);

/** A fork reads these rows of another execution's journal as its own. It has a copy of only each node's last row. */
export const journalLinks = millrace.table(
  "journal_links",
  {
    executionId: uuid().notNull(),
    node: smallint().notNull(),
    sourceId: uuid().notNull(),
    after: counter().notNull(),
    through: counter().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.node, table.through] }),
    index("journal_links_by_source").on(table.sourceId),
  ],
);

/** Large payloads and metadata. The executions of a family share them, and they are deleted with its last. */
export const sharedValues = millrace.table(
  "shared_values",
  {
    familyId: uuid().notNull(),
    id: uuid().notNull(),
    baseId: uuid(),
    /** JSON: the value or, if it has a base, a patch to that. */
    content: text().notNull(),
  },
  (table) => [primaryKey({ columns: [table.familyId, table.id] })],
);

export type WaitAnswer = Pick<SignalContent, "decision" | "by"> & { readonly name: string | null };

/** The sender that closes an open row has answered that wait. The row stays, for a reader who listed it a moment before. */
export const waits = millrace.table(
  "waits",
  {
    executionId: uuid().notNull(),
    /** A version 7 UUID, so that order of id is order of age. */
    id: uuid().notNull(),
    namespace: text().notNull(),
    workflowId: text().notNull(),
    node: smallint().notNull(),
    nodeId: text().notNull(),
    name: encoded<string>().notNull(),
    /** All its signals, if it has several. */
    names: encoded<readonly string[]>(),
    decisions: encoded<readonly string[]>(),
    message: text().notNull(),
    since: engineTime().notNull(),
    expiresAt: engineTime(),
    open: boolean().notNull().default(true),
    /** If it closed without an answer, because its node or execution stopped, a retry opens it again. */
    answered: boolean().notNull().default(false),
    /** Null if it timed out. */
    answer: encoded<WaitAnswer>(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.node, table.id] }),
    index("waits_open_by_node").on(table.executionId, table.node, table.id).where(sql`open`),
    index("waits_open").on(table.id, table.executionId).where(sql`open`),
  ],
);

export type SignalContent = {
  readonly decision: string;
  readonly data: Json;
  readonly by: string | null;
  /** The data as it was sent, where the schema made something else of it. */
  readonly sent?: Json;
  /** The sender's server lacked the schema, so `data` is as it was sent, and the execution's owner parses it. */
  readonly isUnparsed?: true;
};

/** What was sent to an execution. Taken signals stay, so that repeats and double submits can be recognised. */
export const inbox = millrace.table(
  "inbox",
  {
    executionId: uuid().notNull(),
    /** The execution's `inboxCount` when this came. */
    number: integer().notNull(),
    kind: text().$type<"signal" | "timeout" | "child" | "refusal">().notNull(),
    node: smallint(),
    /** The signal's. Stored format 1 does not have it, and its node then has only one. */
    name: encoded<string>(),
    /** It is an early signal that goes to whichever node next waits for its name. */
    anyNode: flag(),
    /** The wait that it answers, or the first execution of the child that ended. Null for an early signal. */
    subjectId: uuid(),
    /** For a refusal, `decision` is its code and `data` its message. */
    content: encoded<SignalContent>(),
    idempotencyKey: text(),
    /** Stands for the idempotency key among all the executions that have one key, or that continue each other as new. */
    seriesKey: text(),
    sentAt: engineTime().notNull(),
    expiresAt: engineTime(),
    /** For an early signal whose time has not begun to count: how long it has. The owner turns it into `expiresAt`. */
    keepMs: doublePrecision(),
    taken: boolean().notNull().default(false),
    /** A successor of the execution has a copy, so it is not left unused. */
    passedOn: flag(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.number] }),
    index("inbox_pending").on(table.executionId, table.number).where(sql`not taken`),
    index("inbox_by_key").on(table.executionId, table.idempotencyKey).where(sql`idempotency_key is not null`),
    index("inbox_by_series").on(table.seriesKey).where(sql`series_key is not null`),
  ],
);

/** Signals for a key that has no execution yet. Its first execution gets them as early signals. */
export const keptSignals = millrace.table(
  "kept_signals",
  {
    keyId: text().notNull(),
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().notNull(),
    /** The version that it was checked against. */
    definitionId: integer().notNull(),
    name: encoded<string>().notNull(),
    nodeId: text(),
    content: encoded<SignalContent>().notNull(),
    /** The digest of its idempotency key or, without `hasOwnKey`, of its request's id. */
    idempotencyKey: text(),
    hasOwnKey: flag(),
    /** It becomes a row of `treeSignals`. */
    isForTree: flag(),
    sentAt: engineTime().notNull(),
    expiresAt: engineTime().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.keyId, table.id] }),
    index("kept_signals_by_expiry").on(table.expiresAt),
  ],
);

/** Signals for `takeSignals`, which the execution that they were sent to, or any descendant, may take. */
export const treeSignals = millrace.table(
  "tree_signals",
  {
    /** The first execution of the line that it was sent to. */
    firstId: uuid().notNull(),
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().notNull(),
    name: encoded<string>().notNull(),
    /** Its data is as it was sent. Whoever takes it parses that. */
    content: encoded<SignalContent>().notNull(),
    /** As in the inbox. */
    seriesKey: text(),
    sentAt: engineTime().notNull(),
    /** The key of the delivery that took it, which gets it again if it runs again; or the id of the wait that it answered. */
    takenBy: text(),
  },
  (table) => [
    primaryKey({ columns: [table.firstId, table.id] }),
    index("tree_signals_by_taker").on(table.firstId, sql`coalesce(taken_by, '')`, table.id),
    index("tree_signals_by_series").on(table.seriesKey).where(sql`series_key is not null`),
  ],
);

/**
 * Finds an execution's undos by way of `undos_in_order`. That index is on an expression so that a look-up of one row
 * cannot use it: the planner takes every execution to have few undos, and would read them all.
 */
export const undoIdInOrder: SQL = sql`coalesce(undo_id)`;

/** One piece of work that may have begun: a step's for one message, or a child. It is on disk before that begins. */
export const undos = millrace.table(
  "undos",
  {
    undoId: uuid().notNull(),
    /** The step's idempotency key, or the id of the child's first execution. */
    key: text().notNull(),
    /** Of the journal. Work that followed from this has a higher one. */
    position: counter().notNull(),
    node: smallint().notNull(),
    /** Of the workflow, when the work was done. */
    revision: integer().notNull(),
    messageId: text().notNull(),
    /** For an item of a split: the message that was split. */
    correlationId: text(),
    /** The step's input, as a line of the journal. Null for a child. */
    message: text(),
    /** A payload as the journal stores it. */
    result: text(),
    /** About the size of those two, with the shared values that they refer to. */
    bytes: integer().notNull(),
    /** `NOT_NEEDED` is for a child of which a fork would have kept nothing that is now undone. */
    status: text().$type<Undo["status"] | "NOT_NEEDED">().notNull().default("PENDING"),
    attempts: integer().notNull().default(0),
    retryAt: engineTime(),
    error: encoded<StoredFailure>(),
  },
  (table) => [
    primaryKey({ columns: [table.key, table.undoId] }),
    index("undos_in_order").on(undoIdInOrder, table.position, table.key),
  ],
);

/** An execution that has ended, and whose undo or `onEnd` has yet to be run. Servers claim these under their lease. */
export const endings = millrace.table(
  "endings",
  {
    executionId: uuid().primaryKey(),
    undoId: uuid(),
    definitionId: integer().notNull(),
    owner: uuid(),
    /** A claim clears it, so if it is set while there is an owner, something has happened since. */
    dueAt: engineTime(),
    /** It needs code that no worker has. */
    isHeld: flag(),
    /** How many attempts at `onEnd` have failed. Null if it is not to run, or has run. */
    onEndAttempts: integer(),
    /** How many of its owners in a row have died with no progress. */
    crashCount: smallint().notNull().default(0),
  },
  (table) => [
    index("endings_due").on(table.dueAt).where(sql`owner is null and due_at is not null`),
    index("endings_by_undo").on(table.undoId).where(sql`undo_id is not null`),
  ],
);

/** How much of a shared limit is in use under one key. Its times are the database's, unless the engine was given a clock. */
export interface LimitUsage {
  /** By server: its attempts that are running, and its permits that are not yet among `begun`. Both include unused permits. */
  readonly holders: Readonly<Record<string, { readonly running: number; readonly open: number }>>;
  /** Groups of attempts that were reported between two times, oldest first. They count as begun at the second. */
  readonly begun: readonly (readonly [first: number, last: number, count: number])[];
  /** A request has just missed its turn. */
  readonly hasLapsed?: boolean;
  /** No attempt begins until then. */
  readonly heldUntil: number;
  /** Rules that only older graphs have. Each applies for a while after one of their executions has asked. */
  readonly olderRules: readonly (readonly [rule: LimitRule, until: number])[];
}

/** One key of a shared limit, for as long as anything counts against it or waits for it. */
export const limitKeys = millrace.table(
  "limit_keys",
  {
    /** A digest of the name and the key. */
    id: text().primaryKey(),
    name: encoded<string>().notNull(),
    usage: encoded<LimitUsage>(),
    /** It has holders or a queue. */
    isInUse: flag(),
    /** When any server should look at it again. */
    dueAt: engineTime(),
  },
  (table) => [index("limit_keys_due").on(table.dueAt).where(sql`due_at is not null`)],
);

/** The queue of each of those keys. A row is written only under its key's lock. */
export const permitRequests = millrace.table(
  "permit_requests",
  {
    executionId: uuid().notNull(),
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().notNull(),
    limitId: text().notNull(),
    priority: integer().notNull(),
    nodeId: text().notNull(),
    /** Its execution has been told that its turn is near. */
    isNear: flag(),
    /** Since when a permit has been kept for it. */
    turnAt: doublePrecision(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.id] }),
    index("permit_requests_in_order").on(table.limitId, table.priority.desc().nullsFirst(), table.id),
  ],
);

/** Signals that have yet to be given to an execution, such as those sent in a user's transaction. */
export const sentSignals = millrace.table(
  "sent_signals",
  {
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().primaryKey(),
    /** The id of an execution or of a key. Those with one target are routed in turn. */
    target: text().notNull(),
    /** JSON. */
    request: text().notNull(),
    /** No other server routes it until then. */
    claimedUntil: timestamp({ withTimezone: true }),
  },
  (table) => [index("sent_signals_by_target").on(table.target, table.id)],
);

/** What `ctx.once` has recorded, in users' transactions. A row is deleted with its family's last execution. */
export const onceResults = millrace.table(
  "once_results",
  {
    /** A digest of the step's idempotency key and the name. */
    id: text().primaryKey(),
    familyId: uuid().notNull(),
    /** JSON, or empty for undefined. Null until the function has returned. */
    result: text(),
  },
  (table) => [index("once_results_by_family").on(table.familyId)],
);

/** A command for many executions. Servers carry it out a batch at a time. */
export const bulkOperations = millrace.table(
  "bulk_operations",
  {
    id: uuid().primaryKey(),
    command: text().$type<BulkCommand>().notNull(),
    options: encoded<JsonObject>().notNull(),
    /** Only for showing. It has no user's data. */
    filter: encoded<JsonObject>().notNull(),
    namespaces: text().array().notNull().default([]),
    perSecond: doublePrecision(),
    /** Null for one that was sent in process, whose commands are not recorded. */
    sender: encoded<{ readonly name: string | null }>(),
    /** Null until all its executions have been listed. */
    total: integer(),
    done: integer().notNull().default(0),
    skipped: integer().notNull().default(0),
    refused: integer().notNull().default(0),
    /** The server that is at work on a batch. */
    owner: uuid(),
    /** When its next batch may begin. Null unless it is running. */
    dueAt: engineTime(),
    createdAt: engineTime().notNull(),
    endedAt: engineTime(),
  },
  (table) => [index("bulk_operations_due").on(table.dueAt).where(sql`due_at is not null`)],
);

/** The executions that a bulk operation has yet to deal with, and those for which it was refused. */
export const bulkItems = millrace.table(
  "bulk_items",
  {
    operationId: uuid().notNull(),
    executionId: uuid().notNull(),
    /** How often it has been put off. Null once it is refused. */
    postponed: integer().default(0),
    refusal: encoded<{ readonly code: ErrorCode; readonly message: string }>(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.operationId] }),
    index("bulk_items_in_order").on(table.operationId, table.postponed, table.executionId),
  ],
);

/** Who sent which control command. */
export const commands = millrace.table(
  "commands",
  {
    id: uuid().primaryKey(),
    command: text().notNull(),
    sender: encoded<string>(),
    namespace: text(),
    executionId: uuid(),
    details: encoded<JsonObject>().notNull(),
    sentAt: engineTime().notNull(),
  },
  (table) => [index("commands_by_execution").on(table.executionId, table.id)],
);

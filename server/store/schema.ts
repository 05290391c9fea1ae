import { type SQL, sql } from "drizzle-orm";
import {
  bigint,
  boolean,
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
import type { Json, JsonObject, JsonText } from "../../sdk/format/json.js";
import type { StoredFailure } from "../../sdk/model/failure.js";
import type { ExecutionStatus } from "../../sdk/model/lifecycle.js";
import type { Limits } from "../../sdk/model/limits.js";

// Whatever a user wrote is kept as JSON in a text column: `text` and `jsonb` refuse NUL, and `jsonb` reorders keys.
const encoded = <Value>() =>
  customType<{ data: Value; driverData: string }>({
    dataType: () => "text",
    toDriver: (value) => JSON.stringify(value),
    fromDriver: (stored) => JSON.parse(stored),
  })();

/** Milliseconds since 1970 on the engine's clock. Only leases and `changedAt` use the database's. */
const engineTime = doublePrecision;
const counter = () => bigint({ mode: "number" });

// Not exported, so that drizzle-kit leaves creating it to `migrate`, which keeps its ledger there.
const millrace = pgSchema("millrace");

/** One row. */
export const settings = millrace.table("settings", {
  id: boolean().primaryKey().default(true),
  /** Raised by each change to workflows or limits, so that servers know when to read them again. */
  revision: integer().notNull().default(0),
  /** From `setLimits`. They win over `serverLimits`. */
  limits: encoded<Partial<Limits>>(),
  /** The limits in force from servers' own options. They outlast the server that set them. */
  serverLimits: encoded<Partial<Limits>>(),
  /** Never less than the length of the admission queue without children, which is counted only when this reaches capacity. */
  queuedAtMost: integer().notNull().default(0),
  secret: text().notNull(),
});

export interface CallerSchemas {
  readonly input: JsonObject | null;
  readonly signals: Readonly<Record<string, JsonObject>>;
}

/** Every version of every workflow. */
export const definitions = millrace.table(
  "definitions",
  {
    id: integer().primaryKey().generatedAlwaysAsIdentity(),
    namespace: text().notNull(),
    workflowId: text().notNull(),
    version: text().notNull(),
    definition: encoded<WorkflowDefinition>().notNull(),
    functions: encoded<readonly string[]>().notNull(),
    autoResume: boolean().notNull(),
    schemas: encoded<CallerSchemas>().notNull(),
  },
  (table) => [uniqueIndex("definitions_by_version").on(table.namespace, table.workflowId, table.version)],
);

/** Which version of each workflow is current. */
export const workflows = millrace.table(
  "workflows",
  {
    namespace: text().notNull(),
    workflowId: text().notNull(),
    definitionId: integer()
      .notNull()
      .references(() => definitions.id),
    /** Every tick of its schedules up to this time has been dealt with. */
    scheduledThrough: engineTime(),
  },
  (table) => [primaryKey({ columns: [table.namespace, table.workflowId] })],
);

/** The schedules of current workflows. */
export const schedules = millrace.table(
  "schedules",
  {
    namespace: text().notNull(),
    workflowId: text().notNull(),
    /** The same in every version that has this schedule. */
    name: text().notNull(),
    /** When it was deployed. No earlier tick runs. */
    since: engineTime().notNull(),
    /** What its last tick started. */
    lastExecutionId: uuid(),
  },
  (table) => [primaryKey({ columns: [table.namespace, table.workflowId, table.name] })],
);

/** A row is a lease. Deleting it revokes the lease, since every commit must update it. */
export const servers = millrace.table("servers", {
  id: uuid().primaryKey(),
  host: text().notNull(),
  pid: integer().notNull(),
  leaseMs: integer().notNull(),
  renewedAt: timestamp({ withTimezone: true }).notNull().defaultNow(),
  /** The number of its last commit. */
  commits: counter().notNull().default(0),
  /** The revision of `settings` that it has read. */
  revision: integer().notNull().default(0),
  /** The definitions that it has the code for. */
  runs: integer().array().notNull().default([]),
  /** Its own options that hold for all servers. */
  limits: encoded<Partial<Limits>>(),
  autoResume: boolean().notNull().default(false),
  /** The rights of the API keys that it accepts, by their fingerprints. */
  keys: encoded<
    Readonly<Record<string, { name: string | null; role: string; namespaces?: readonly string[] }>>
  >(),
});

export interface Fork {
  readonly kind: "restart" | "retry" | "resume";
  /** The index of the node that was named. */
  readonly node?: number;
}

/**
 * Says that a node's deliveries past a position belong to the execution that was restarted then. Idempotency keys
 * are made from it, so they last through a resume or retry and differ between restarts.
 */
export type Epoch = readonly [executionId: string, after: number, at: number];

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

/** Whether an execution counts against the limits that servers and `setLimits` set. */
export const holdsServerSlot = sql`ended_at is null and queued_for is null and parent_id is null`;

/** Whether it counts against its workflow's `concurrency`. An aborted one does, since its children go on. */
export const holdsKeyedSlot = sql`concurrency_key is not null and (queued_for is null or inherits_slot)
  and (ended_at is null or (status = 'ABORTED' and continued_as is null))`;

export const executions = millrace.table(
  "executions",
  {
    /** A version 7 UUID, so that order of id is order of arrival. */
    id: uuid().primaryKey(),
    definitionId: integer().notNull(),
    namespace: text().notNull(),
    workflowId: text().notNull(),
    version: text().notNull(),
    status: text().$type<ExecutionStatus>().notNull(),
    priority: integer().notNull(),
    input: text().$type<JsonText>().notNull(),
    /** What the workflow's schema made of the input, where that differs. */
    parsedInput: text().$type<JsonText>(),
    /** Set if it was started without input. `input` is then `{}`, but a schema may treat the two differently. */
    inputOmitted: boolean(),
    metadata: encoded<JsonObject>(),
    /** A digest, like `concurrencyKey`, so that any text fits an index. */
    idempotencyKey: text(),
    startedBy: encoded<string>(),
    /**
     * Identifies the holder of the access token that started it. Unlike `startedBy`, no other caller can share it.
     * Empty for an execution from stored format 1, which may or may not have been started with a token.
     */
    tokenSubject: encoded<string>(),
    error: encoded<StoredFailure>(),
    createdAt: engineTime().notNull(),
    endedAt: engineTime(),
    /** When its workflow's `deadlineMs` runs out. */
    deadlineAt: engineTime(),
    changedAt: timestamp({ withTimezone: true }).notNull().defaultNow(),

    owner: uuid(),
    /** When a parked execution is due; also 0 while an owner has mail to read. */
    wakeAt: engineTime(),
    /** Raised by each thing sent to it. */
    mail: integer().notNull().default(0),
    cancelRequested: boolean().notNull().default(false),
    /** It has ended, and its parent, children and waits have yet to follow. */
    unsettled: boolean().notNull().default(false),

    /** While it awaits admission, the scope that was full when it was last looked at. */
    queuedFor: text(),
    concurrencyKey: text(),
    concurrencyLimit: integer(),
    /** Set on a fork that took over its origin's slot under `concurrencyKey`, which it holds even while queued. */
    inheritsSlot: boolean(),
    /** For a child of a recursive workflow with a `concurrency` limit: the first execution of each ancestor. */
    ancestorIds: encoded<readonly string[]>(),

    parentId: uuid(),
    depth: smallint().notNull().default(0),
    originId: uuid(),
    continuedAs: uuid(),
    /** The first of the executions that this one continues. */
    firstId: uuid(),
    fork: encoded<Fork>(),
    /** The last journal position of its origin; 0 without one, and null until the journal is copied. */
    inherited: counter(),
    /** By node index, oldest first. */
    epochs: encoded<readonly (readonly Epoch[])[]>(),
    /** How often in a row its origins were aborted, with no progress in between. At least 1 once a server has died holding it. */
    stalls: smallint().notNull().default(0),
  },
  (table) => [
    index("executions_by_workflow").on(table.workflowId, table.id),
    index("executions_by_status").on(sql`(status || '')`, table.id).where(sql`status <> 'SUCCESS'`),
    index("executions_by_change").on(table.changedAt),
    index("executions_by_parent").on(table.parentId, table.id).where(sql`parent_id is not null`),
    index("executions_by_origin").on(table.originId).where(sql`origin_id is not null`),
    uniqueIndex("executions_by_key")
      .on(table.namespace, table.workflowId, table.idempotencyKey)
      .where(sql`idempotency_key is not null`),
    index("executions_due").on(table.wakeAt).where(sql`wake_at is not null`),
    index("executions_ready")
      .on(table.priority.desc().nullsFirst(), table.id)
      .where(sql`status = 'QUEUED' and owner is null and queued_for is null`),
    index("executions_queued")
      .on(table.queuedFor, table.priority.desc().nullsFirst(), table.id)
      .where(sql`queued_for is not null`),
    index("executions_in_slots")
      .on(table.namespace, table.workflowId, table.concurrencyKey)
      .where(sql`(${holdsServerSlot}) or (${holdsKeyedSlot})`),
    index("executions_queued_by_deadline")
      .on(table.deadlineAt)
      .where(sql`status = 'QUEUED' and deadline_at is not null`),
    index("executions_to_resume").on(table.id).where(sql`status = 'ABORTED' and continued_as is null`),
    index("executions_to_tidy").on(table.id).where(sql`cancel_requested or unsettled or inherited is null`),
  ],
);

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
  },
  (table) => [primaryKey({ columns: [table.executionId, table.node, table.position] })],
);

/** Whoever closes an open row has answered that wait. The row stays, for a reader who listed it a moment before. */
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
    decisions: encoded<readonly string[]>(),
    message: text().notNull(),
    since: engineTime().notNull(),
    expiresAt: engineTime(),
    open: boolean().notNull().default(true),
    /** If it closed without an answer, because its node or execution stopped, a retry opens it again. */
    answered: boolean().notNull().default(false),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.node, table.id] }),
    index("waits_open_by_node").on(table.executionId, table.node, table.id).where(sql`open`),
    index("waits_open").on(table.id, table.executionId).where(sql`open`),
  ],
);

type SignalContent = { readonly decision: string; readonly data: Json; readonly by: string | null };

/** What was sent to an execution. Taken signals stay, to tell repeats and double submits. */
export const inbox = millrace.table(
  "inbox",
  {
    executionId: uuid().notNull(),
    /** The execution's `mail` count when this came. */
    number: integer().notNull(),
    kind: text().$type<"signal" | "timeout" | "child">().notNull(),
    node: smallint(),
    /** The wait that it answers, or the first execution of the child that ended. Null for a kept signal. */
    subject: uuid(),
    content: encoded<SignalContent>(),
    idempotencyKey: text(),
    sentAt: engineTime().notNull(),
    expiresAt: engineTime(),
    /** For a kept signal whose time has not begun to count: how long it has. The owner turns it into `expiresAt`. */
    keepMs: doublePrecision(),
    taken: boolean().notNull().default(false),
    /** A successor of the execution has a copy, so it is not left unused. */
    passedOn: boolean(),
  },
  (table) => [
    primaryKey({ columns: [table.executionId, table.number] }),
    index("inbox_pending").on(table.executionId, table.number).where(sql`not taken`),
    index("inbox_by_key").on(table.executionId, table.idempotencyKey).where(sql`idempotency_key is not null`),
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

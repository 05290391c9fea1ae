import { type SQL, sql } from "drizzle-orm";
import { isBulkUnowned } from "./bulk.js";
import { type ClaimScope, claimableHere } from "./claim.js";
import { type Database, param, statement } from "./database.js";
import {
  awaitsResume,
  concernsCleanup,
  dueAt,
  hasWakeup,
  isAtRest,
  isReady,
  needsQueueTimer,
  queueTimerAt,
} from "./lifecycle.js";
import { anyPauseToCheck } from "./pauses.js";
import { bulkOperations, endings, executions, limitKeys, sentSignals, servers, settings } from "./schema.js";
import { isUnclaimed } from "./sent-signals.js";
import { leaseHasExpired, type ServerRow } from "./servers.js";

export type Peer = Pick<ServerRow, "id" | "leaseMs" | "autoResume"> & { readonly expired: boolean };

/** Both in milliseconds since 1970, on the database's clock. */
export interface DatabaseState {
  readonly time: number;
  /** It changes when the database restarts, or a standby takes its place. */
  readonly startedAt: number;
}

const milliseconds = (time: SQL): SQL => sql`(extract(epoch from ${time}) * 1000)::double precision`;
const databaseState = sql`${milliseconds(sql`clock_timestamp()`)} as time, ${milliseconds(sql`pg_postmaster_start_time()`)} as "startedAt"`;
const selectState = statement<object, DatabaseState>(sql`select ${databaseState}`);

export async function readDatabaseState(db: Database): Promise<DatabaseState> {
  return (await selectState(db, {}))[0] as DatabaseState;
}

/** Everything that may need a server's attention. */
export interface PollResult extends DatabaseState {
  readonly isRegistered: boolean;
  readonly changeCount: number;
  readonly peers: readonly Peer[];
  /** Its own executions that have been sent something. */
  readonly withNews: readonly { readonly id: string; readonly inboxCount: number }[];
  /** When the next parked execution is due. It is minus infinity if one has news. */
  readonly nextWakeAt: number | null;
  /** The earliest start time or deadline among queued and held executions. */
  readonly nextQueueTimerAt: number | null;
  /** When the next undo or `onEnd` is due, whichever server can run it. */
  readonly nextEndingAt: number | null;
  /** When a key of a shared limit is next due to be looked at. */
  readonly nextLimitAt: number | null;
  /** When the next batch of a bulk operation is due. */
  readonly nextBulkAt: number | null;
  readonly anyPauseToCheck: boolean;
  readonly anyReady: boolean;
  readonly anyAwaitingSlot: boolean;
  readonly anyForCleanup: boolean;
  readonly anyAwaitingResume: boolean;
  readonly anySignalToRoute: boolean;
}

const select = statement<ClaimScope & { serverId: string }, PollResult>(sql`
  select ${databaseState}, change_count as "changeCount",
    exists (select from ${servers} where id = ${param("serverId")}) as "isRegistered",
    (select coalesce(json_agg(json_build_object(
       'id', id, 'leaseMs', lease_ms, 'autoResume', auto_resume, 'expired', ${leaseHasExpired})), '[]')
     from ${servers} where id <> ${param("serverId")}) as peers,
    (select coalesce(json_agg(json_build_object('id', id, 'inboxCount', inbox_count)), '[]')
     from ${executions} where ${hasWakeup} and ${dueAt} = '-infinity' and owner = ${param("serverId")}) as "withNews",
    (select ${dueAt} from ${executions} where ${hasWakeup} and ${claimableHere} order by ${dueAt} limit 1) as "nextWakeAt",
    (select ${queueTimerAt} from ${executions} where ${needsQueueTimer} and ${queueTimerAt} is not null and ${isAtRest}
     order by ${queueTimerAt} limit 1) as "nextQueueTimerAt",
    (select due_at from ${endings} where owner is null and due_at is not null order by due_at limit 1) as "nextEndingAt",
    (select due_at from ${limitKeys} where due_at is not null order by due_at limit 1) as "nextLimitAt",
    (select due_at from ${bulkOperations} where due_at is not null and ${isBulkUnowned} order by due_at limit 1) as "nextBulkAt",
    ${anyPauseToCheck} as "anyPauseToCheck",
    (select id from ${executions} where ${isReady} and ${claimableHere}
     order by priority desc, id limit 1) is not null as "anyReady",
    exists (select from ${executions} where slot_queue is not null) as "anyAwaitingSlot",
    exists (select from ${executions} where ${concernsCleanup}) as "anyForCleanup",
    exists (select from ${executions} where ${awaitsResume}) as "anyAwaitingResume",
    exists (select from ${sentSignals} where ${isUnclaimed}) as "anySignalToRoute"
  from ${settings}`);

/** One read-only statement, so that an idle server can afford it several times a second. */
export async function pollDatabase(db: Database, serverId: string, scope: ClaimScope): Promise<PollResult> {
  return (await select(db, { serverId, ...scope }))[0] as PollResult;
}

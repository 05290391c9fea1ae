import { sql } from "drizzle-orm";
import { claimableHere } from "./claim.js";
import { type Database, param, statement } from "./database.js";
import {
  awaitsResume,
  concernsCleanup,
  dueAt,
  hasWakeup,
  isAtRest,
  isReady,
  needsDeadlineWatch,
} from "./lifecycle.js";
import { executions, servers, settings } from "./schema.js";
import { leaseHasExpired, type ServerRow } from "./servers.js";

export type Peer = Pick<ServerRow, "id" | "leaseMs" | "autoResume"> & { readonly expired: boolean };

/** Everything that may need a server's attention. */
export interface PollResult {
  readonly isRegistered: boolean;
  readonly changeCount: number;
  readonly peers: readonly Peer[];
  /** Its own executions that have been sent something. */
  readonly withNews: readonly { readonly id: string; readonly inboxCount: number }[];
  /** When the next parked execution is due. It is minus infinity if one has news. */
  readonly nextWakeAt: number | null;
  /** The earliest deadline among queued and held executions. */
  readonly nextDeadlineAt: number | null;
  readonly anyReady: boolean;
  readonly anyAwaitingSlot: boolean;
  readonly anyForCleanup: boolean;
  readonly anyAwaitingResume: boolean;
}

const select = statement<{ serverId: string; definitionIds: readonly number[] }, PollResult>(sql`
  select change_count as "changeCount",
    exists (select from ${servers} where id = ${param("serverId")}) as "isRegistered",
    (select coalesce(json_agg(json_build_object(
       'id', id, 'leaseMs', lease_ms, 'autoResume', auto_resume, 'expired', ${leaseHasExpired})), '[]')
     from ${servers} where id <> ${param("serverId")}) as peers,
    (select coalesce(json_agg(json_build_object('id', id, 'inboxCount', inbox_count)), '[]')
     from ${executions} where ${hasWakeup} and ${dueAt} = '-infinity' and owner = ${param("serverId")}) as "withNews",
    (select ${dueAt} from ${executions} where ${hasWakeup} and ${claimableHere} order by ${dueAt} limit 1) as "nextWakeAt",
    (select deadline_at from ${executions} where ${needsDeadlineWatch} and deadline_at is not null and ${isAtRest}
     order by deadline_at limit 1) as "nextDeadlineAt",
    (select id from ${executions} where ${isReady} and ${claimableHere}
     order by priority desc, id limit 1) is not null as "anyReady",
    exists (select from ${executions} where slot_queue is not null) as "anyAwaitingSlot",
    exists (select from ${executions} where ${concernsCleanup}) as "anyForCleanup",
    exists (select from ${executions} where ${awaitsResume}) as "anyAwaitingResume"
  from ${settings}`);

/** One read-only statement, so that an idle server can afford it several times a second. */
export async function pollDatabase(
  db: Database,
  serverId: string,
  definitionIds: readonly number[],
): Promise<PollResult> {
  return (await select(db, { serverId, definitionIds }))[0] as PollResult;
}

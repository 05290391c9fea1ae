import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { executions, inbox, type WaitAnswer } from "./schema.js";

export type InboxRow = Pick<
  typeof inbox.$inferSelect,
  | "number"
  | "kind"
  | "node"
  | "name"
  | "anyNode"
  | "subjectId"
  | "content"
  | "sentAt"
  | "expiresAt"
  | "keepMs"
>;

export function answerIn({ name, content }: Pick<InboxRow, "name" | "content">): WaitAnswer | null {
  return content && { name, decision: content.decision, by: content.by };
}

type Expiry = Pick<InboxRow, "expiresAt" | "keepMs">;

/** An early signal's time counts only while its execution runs. This keeps what is left of it for later. */
export function stoppedExpiry({ expiresAt, keepMs }: Expiry, now: number): Expiry {
  return expiresAt !== null && expiresAt > now
    ? { expiresAt: null, keepMs: expiresAt - now }
    : { expiresAt, keepMs };
}

/** All from one snapshot, so `inboxCount` counts exactly what was read. */
export interface Inbox {
  readonly inboxCount: number;
  readonly cancelRequested: boolean;
  readonly isPaused: boolean;
  readonly graceUntil: number | null;
  readonly pending: readonly InboxRow[];
}

type EncodedRow = Omit<InboxRow, "name" | "content"> & Readonly<Record<"name" | "content", string | null>>;

/** An execution's inbox rows past a number that have not been taken, as JSON. */
export function pendingRows(executionId: SQL, after: SQL): SQL {
  return sql`(select coalesce(json_agg(pending order by number), '[]') from (
    select number, kind, node, name, any_node as "anyNode", subject_id as "subjectId", content, sent_at as "sentAt",
      expires_at as "expiresAt", keep_ms as "keepMs"
    from ${inbox} where execution_id = ${executionId} and number > ${after} and not taken) pending)`;
}

export function parsePendingRows(rows: readonly EncodedRow[]): InboxRow[] {
  return rows.map((row) => ({
    ...row,
    name: JSON.parse(row.name ?? "null"),
    content: JSON.parse(row.content ?? "null"),
  }));
}

const selectInboxes = statement<{ requests: string }, Omit<Inbox, "pending"> & { pending: EncodedRow[] }>(sql`
  select coalesce(e.inbox_count, 0) as "inboxCount", coalesce(e.cancel_requested, false) as "cancelRequested",
    e.paused is not null as "isPaused", e.grace_until as "graceUntil",
    ${pendingRows(sql`e.id`, sql`r.after`)} as pending
  from rows from (json_to_recordset(${param("requests")}::text::json) as (id uuid, after integer)) with ordinality r
  left join ${executions} e on e.id = r.id order by r.ordinality`);

/** One for each request, in order. */
export async function readInboxes(
  db: Database,
  requests: readonly { id: string; after: number }[],
): Promise<Inbox[]> {
  const rows = await selectInboxes(db, { requests: JSON.stringify(requests) });
  return rows.map((row) => ({ ...row, pending: parsePendingRows(row.pending) }));
}

import { type SQL, sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { journal, journalLinks } from "./schema.js";
import { familyOfExecution } from "./shared-values.js";

export type JournalRow = typeof journal.$inferSelect;
export type StoredHead = Pick<JournalRow, "node" | "position" | "head">;

export interface StoredRow extends StoredHead, Pick<JournalRow, "entries" | "sharedBytes"> {
  /** The family whose shared values the entries refer to, if they refer to any. */
  readonly familyId: string | null;
}

export interface JournalRange {
  readonly executionId: string;
  readonly nodes: readonly number[];
  readonly after: number;
  readonly maxRows: number;
  /** The page ends with the row that exceeds this, shared values included. */
  readonly maxBytes: number;
}

export interface JournalPage {
  readonly rows: readonly StoredRow[];
  /** Whether it was cut short by a limit. */
  readonly truncated: boolean;
}

type Numbered<Row> = Row & { readonly request: number };

function byRequest<Row>(count: number, rows: readonly Numbered<Row>[]): Row[][] {
  const groups = Array.from({ length: count }, (): Row[] => []);
  for (const row of rows) groups[row.request]?.push(row);
  return groups;
}

/** The relation `sources`: where an execution's rows are for these nodes, in its own journal and in linked ones. */
export function rowSources(executionId: SQL, nodes: SQL): SQL {
  return sql`(
    select unnest(${nodes}) as node, ${executionId} as source_id, 0 as after, ${sql.raw(String(Number.MAX_SAFE_INTEGER))} as through
    union all
    select node, source_id, after, through from ${journalLinks}
    where execution_id = ${executionId} and ${unindexed(sql`node = any(${nodes})`)}) sources`;
}

// One index range for each node and source, merged by position, so no other node's rows are touched.
const selectRows = statement<{ ranges: string }, Numbered<StoredRow & { through: number }>>(sql`
  select r.request, page.node, page.position, page.head, page.entries, page.through, page.shared_bytes as "sharedBytes",
    case when page.shared_bytes is not null then ${familyOfExecution(sql`r."executionId"`)} end as "familyId"
  from json_to_recordset(${param("ranges")}::text::json)
    as r(request integer, "executionId" uuid, nodes smallint[], after bigint, "maxRows" integer, "maxBytes" integer)
  cross join lateral (
    select merged.*, sum(bytes) over (order by position rows unbounded preceding) as through
    from (
      select own.* from ${rowSources(sql`r."executionId"`, sql`r.nodes`)}
      cross join lateral (
        select node, position, head, entries, shared_bytes, octet_length(entries) + coalesce(shared_bytes, 0) as bytes
        from ${journal} where execution_id = sources.source_id and node = sources.node
          and position > greatest(r.after, sources.after) and position <= sources.through
        order by position limit r."maxRows") own
      order by position limit r."maxRows") merged) page
  where page.through - page.bytes < r."maxBytes"`);

/** The rows that end after a position, in order, for each range. */
export async function readJournal(db: Database, ranges: readonly JournalRange[]): Promise<JournalPage[]> {
  const numbered = ranges.map((range, request) => ({ request, ...range }));
  const groups = byRequest(ranges.length, await selectRows(db, { ranges: JSON.stringify(numbered) }));
  return ranges.map(({ maxRows, maxBytes }, request) => {
    const rows = (groups[request] ?? []).sort((a, b) => a.position - b.position);
    return { rows, truncated: rows.length === maxRows || (rows.at(-1)?.through ?? 0) >= maxBytes };
  });
}

export interface HeadsRequest {
  readonly executionId: string;
  readonly nodeCount: number;
}

/** The relation `last`: the last row of each of an execution's nodes, up to an index. */
export function lastRows(executionId: SQL, lastNode: SQL): SQL {
  return sql`generate_series(0, ${lastNode}) as wanted(node)
    cross join lateral (
      select * from ${journal} where execution_id = ${executionId} and node = wanted.node order by position desc limit 1) last`;
}

const selectHeads = statement<{ requests: string }, Numbered<StoredHead>>(sql`
  select r.request, last.node, last.position, last.head
  from json_to_recordset(${param("requests")}::text::json) as r(request integer, "executionId" uuid, "nodeCount" integer)
  cross join ${lastRows(sql`r."executionId"`, sql`r."nodeCount" - 1`)}`);

/** The head of each node's last row. */
export async function readHeads(db: Database, requests: readonly HeadsRequest[]): Promise<StoredHead[][]> {
  const numbered = requests.map((each, request) => ({ request, ...each }));
  return byRequest(requests.length, await selectHeads(db, { requests: JSON.stringify(numbered) }));
}

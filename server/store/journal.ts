import { type SQL, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import { journal } from "./schema.js";

export type JournalRow = typeof journal.$inferSelect;
export type StoredRow = Omit<JournalRow, "executionId">;
export type StoredHead = Omit<StoredRow, "entries">;

export interface JournalRange {
  readonly executionId: string;
  readonly nodes: readonly number[];
  readonly after: number;
  readonly maxRows: number;
  /** The page ends with the row that exceeds this. */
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

// One index range for each node, merged by position, so no other node's rows are touched.
const selectRows = statement<{ ranges: string }, Numbered<StoredRow & { through: number }>>(sql`
  select r.request, page.node, page.position, page.head, page.entries, page.through
  from json_to_recordset(${param("ranges")}::text::json)
    as r(request integer, "executionId" uuid, nodes smallint[], after bigint, "maxRows" integer, "maxBytes" integer)
  cross join lateral (
    select merged.*, sum(octet_length(entries)) over (order by position rows unbounded preceding) as through
    from (
      select own.* from unnest(r.nodes) as wanted(node)
      cross join lateral (
        select node, position, head, entries from ${journal}
        where execution_id = r."executionId" and node = wanted.node and position > r.after
        order by position limit r."maxRows") own
      order by position limit r."maxRows") merged) page
  where page.through - octet_length(page.entries) < r."maxBytes"`);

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

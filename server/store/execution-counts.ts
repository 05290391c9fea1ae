import { count, desc, sql } from "drizzle-orm";
import { FAILED_STATUSES } from "../../sdk/model/lifecycle.js";
import type { Database } from "./database.js";
import { executions } from "./schema.js";
import { allMatching, errorNodeId, errorPattern, type Search } from "./search.js";

export interface FailureCount {
  readonly namespace: string;
  readonly workflowId: string;
  readonly nodeId: string | null;
  readonly error: string;
  readonly count: number;
  readonly executionId: string;
  readonly lastAt: number;
}

/** The largest groups first. */
export async function countFailures(db: Database, search: Search, limit: number): Promise<FailureCount[]> {
  const status = FAILED_STATUSES.filter((each) => search.status?.includes(each) ?? true);
  return db
    .select({
      namespace: executions.namespace,
      workflowId: executions.workflowId,
      nodeId: sql`coalesce(${errorNodeId}, 'null')`.mapWith(JSON.parse),
      error: sql<string>`coalesce(${errorPattern}, '')`,
      count: count(),
      executionId: sql<string>`max(id::text collate "C")`,
      lastAt: sql`max(ended_at)`.mapWith(Number),
    })
    .from(executions)
    .where(await allMatching(db, { ...search, status }))
    .groupBy(sql`1, 2, 3, 4`)
    .orderBy(desc(count()), sql`6 desc`)
    .limit(limit);
}

export interface ActivityCount {
  /** Counts from 0. */
  readonly part: number;
  readonly started: number;
  readonly failed: number;
  readonly medianMs: number | null;
}

/** By the time of their creation, in parts of `stepMs` from `from` on. It leaves out the parts that have none. */
export async function countActivity(
  db: Database,
  search: Search,
  from: number,
  stepMs: number,
): Promise<ActivityCount[]> {
  return db
    .select({
      part: sql`floor((created_at - ${from}::double precision) / ${stepMs}::double precision)`.mapWith(
        Number,
      ),
      started: count(),
      failed: sql`count(*) filter (where status in ${FAILED_STATUSES})`.mapWith(Number),
      medianMs:
        sql`percentile_disc(0.5) within group (order by ended_at - created_at) filter (where status = 'SUCCESS')`.mapWith(
          Number,
        ),
    })
    .from(executions)
    .where(await allMatching(db, search))
    .groupBy(sql`1`);
}

import { and, count, eq, getTableColumns, inArray, type SQL, sql } from "drizzle-orm";
import type { WaitQuery } from "../../sdk/model/filters.js";
import { type Database, param } from "./database.js";
import { takesSignals } from "./lifecycle.js";
import { executions, waits } from "./schema.js";

const { message, open, answered, answer, ...waitColumns } = getTableColumns(waits);

export type WaitRow = Pick<typeof waits.$inferSelect, keyof typeof waitColumns>;
export type WaitKey = Pick<WaitRow, "executionId" | "id">;

// A wait is marked closed a moment after its execution ends, and must not be shown in between.
const answerable = sql`${open} and (select ${takesSignals} from ${executions} e where e.id = ${waits}.execution_id)`;

function matching({ executionId, nodeId, namespace, workflowId, within }: WaitQuery): SQL | undefined {
  return and(
    answerable,
    executionId === undefined ? undefined : eq(waits.executionId, executionId),
    nodeId === undefined ? undefined : eq(waits.nodeId, nodeId),
    namespace === undefined ? undefined : eq(waits.namespace, namespace),
    workflowId === undefined ? undefined : eq(waits.workflowId, workflowId),
    within && inArray(waits.namespace, [...within]),
  );
}

/** Oldest first. */
export function listWaits(
  db: Database,
  search: WaitQuery,
  limit: number,
  after?: WaitKey,
): Promise<WaitRow[]> {
  return db
    .select(waitColumns)
    .from(waits)
    .where(
      and(
        matching(search),
        after && sql`(${waits.id}, ${waits.executionId}) > (${after.id}, ${after.executionId})`,
      ),
    )
    .orderBy(waits.id, waits.executionId)
    .limit(limit);
}

export async function countWaits(db: Database, search: WaitQuery): Promise<number> {
  const [row] = await db.select({ count: count() }).from(waits).where(matching(search));
  return row?.count ?? 0;
}

export function readWaits(db: Database, executionIds: readonly string[]): Promise<WaitRow[]> {
  return db
    .select(waitColumns)
    .from(waits)
    .where(and(sql`${waits.executionId} = any(${param("executionIds")}::uuid[])`, answerable))
    .orderBy(waits.id)
    .execute({ executionIds });
}

export function readHeldMessages(
  db: Database,
  keys: readonly (WaitKey & Pick<WaitRow, "node">)[],
): Promise<(WaitKey & { message: string })[]> {
  const wanted = sql`json_to_recordset(${JSON.stringify(keys)}::text::json) as k("executionId" uuid, node smallint, id uuid)`;
  return db
    .select({ executionId: waits.executionId, id: waits.id, message })
    .from(waits)
    .where(sql`(${waits.executionId}, ${waits.node}, ${waits.id}) in (select * from ${wanted})`);
}

/** By node, so that it finds the row by its key. */
export async function readWaitState(
  db: Database,
  { executionId, id }: WaitKey,
  nodes: readonly number[],
): Promise<Pick<typeof waits.$inferSelect, "open" | "answered" | "answer"> | undefined> {
  const rows = await db
    .select({ open, answered, answer })
    .from(waits)
    .where(and(eq(waits.executionId, executionId), inArray(waits.node, [...nodes]), eq(waits.id, id)));
  return rows[0];
}

import { and, eq, type SQL, sql } from "drizzle-orm";
import type { Database } from "./database.js";
import { workflows } from "./schema.js";

type WorkflowName = Pick<typeof workflows.$inferSelect, "namespace" | "workflowId">;

async function setScheduledThrough(
  db: Database,
  { namespace, workflowId }: WorkflowName,
  time: SQL,
): Promise<number> {
  const [row] = await db
    .update(workflows)
    .set({ scheduledThrough: time })
    .where(and(eq(workflows.namespace, namespace), eq(workflows.workflowId, workflowId)))
    .returning({ through: workflows.scheduledThrough });
  return row?.through ?? 0;
}

/** The time up to which a workflow's ticks have been dealt with. For schedules that are new, that is now. */
export function readScheduledThrough(db: Database, workflow: WorkflowName, now: number): Promise<number> {
  return setScheduledThrough(db, workflow, sql`coalesce(${workflows.scheduledThrough}, ${now})`);
}

export async function advanceSchedules(db: Database, workflow: WorkflowName, through: number): Promise<void> {
  await setScheduledThrough(db, workflow, sql`greatest(${workflows.scheduledThrough}, ${through})`);
}

import { gt, sql } from "drizzle-orm";
import type { Schedule } from "../../sdk/format/definition.js";
import type { Database } from "./database.js";
import { readDefinitions } from "./definitions.js";
import { recordset } from "./recordset.js";
import { replaceSchedules } from "./schedules.js";
import { workflows } from "./schema.js";

export type WorkflowRow = Omit<typeof workflows.$inferSelect, "scheduledThrough" | "unmarkedBefore">;
export type WorkflowName = Pick<WorkflowRow, "namespace" | "workflowId">;

/** The workflows that changed after the settings had this `changeCount`. */
export function listChangedWorkflows(db: Database, changeCount: number): Promise<WorkflowRow[]> {
  return db.select().from(workflows).where(gt(workflows.changeCount, changeCount));
}

const names = recordset("names", workflows, ["namespace", "workflowId"]);

export function readWorkflows(db: Database, wanted: readonly WorkflowName[]): Promise<WorkflowRow[]> {
  return db
    .select()
    .from(workflows)
    .where(sql`(namespace, workflow_id) in (select * from ${names.rows})`)
    .execute({ names: names.encode(wanted) });
}

/** Stores a workflow's row, and replaces the schedules of the version `formerId` with those of its current one. */
export async function storeWorkflow(
  tx: Database,
  row: Omit<WorkflowRow, "paused">,
  formerId: number | null,
  now: number,
): Promise<void> {
  const versions = await readDefinitions(tx, [formerId ?? 0, row.definitionId ?? 0]);
  const schedulesOf = (id: number | null): readonly Schedule[] | undefined =>
    versions.find((version) => version.id === id)?.definition.schedules;
  const after = schedulesOf(row.definitionId);
  await replaceSchedules(tx, row, { before: schedulesOf(formerId), after, now });
  const { definitionId, deployedId, changeCount } = row;
  await tx
    .insert(workflows)
    .values(row)
    .onConflictDoUpdate({
      target: [workflows.namespace, workflows.workflowId],
      set: {
        definitionId,
        deployedId,
        changeCount,
        ...(after?.length ? {} : { scheduledThrough: null }),
      },
    });
}

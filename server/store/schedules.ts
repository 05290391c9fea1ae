import { hash } from "node:crypto";
import { and, eq, gt, notInArray, type SQL, sql } from "drizzle-orm";
import type { Schedule } from "../../sdk/format/definition.js";
import type { Database } from "./database.js";
import { executions, journal, schedules, workflows } from "./schema.js";

type WorkflowName = Pick<typeof workflows.$inferSelect, "namespace" | "workflowId">;

const KEY = [schedules.namespace, schedules.workflowId, schedules.name];

const of = (
  table: typeof workflows | typeof schedules,
  { namespace, workflowId }: WorkflowName,
): SQL | undefined => and(eq(table.namespace, namespace), eq(table.workflowId, workflowId));

/** A name for each schedule that stays the same when others are added or removed, or its input changes. */
export function scheduleNames(list: readonly Schedule[] = []): string[] {
  const timings = list.map(({ cron, timeZone }) => JSON.stringify([cron, timeZone]));
  return timings.map((timing, index) => {
    const repeat = timings.slice(0, index).filter((earlier) => earlier === timing).length;
    return hash("sha256", `${timing} ${repeat}`, "base64url");
  });
}

/** Notes when each of a workflow's schedules began. One that it had `before` keeps its time. */
export async function replaceSchedules(
  tx: Database,
  workflow: WorkflowName,
  { before, after, now }: { before?: readonly Schedule[]; after?: readonly Schedule[]; now: number },
): Promise<void> {
  const [known, names] = [scheduleNames(before), scheduleNames(after)];
  if (known.length > 0)
    await tx.delete(schedules).where(and(of(schedules, workflow), notInArray(schedules.name, names)));
  if (names.length === 0) return;
  const { namespace, workflowId } = workflow;
  await tx
    .insert(schedules)
    .values(names.map((name) => ({ namespace, workflowId, name, since: known.includes(name) ? null : now })))
    // A server that still ran an older version may have left a row for a schedule that had been removed.
    .onConflictDoUpdate({ target: KEY, set: { since: sql`greatest(${schedules.since}, excluded.since)` } });
}

export interface ScheduleState {
  readonly name: string;
  readonly since: number | null;
  /** When the execution of its last tick was created, if that has yet to begin. */
  readonly queuedAt: number | null;
}

export function readSchedules(db: Database, workflow: WorkflowName): Promise<ScheduleState[]> {
  const queuedAt = sql<number | null>`(
    select created_at from ${executions} e where e.id = ${schedules}.last_execution_id and e.status = 'QUEUED'
      and not exists (select from ${journal} where execution_id = e.id))`;
  return db
    .select({ name: schedules.name, since: schedules.since, queuedAt })
    .from(schedules)
    .where(of(schedules, workflow));
}

export async function noteTick(
  db: Database,
  workflow: WorkflowName,
  name: string,
  executionId: string,
): Promise<void> {
  const { namespace, workflowId } = workflow;
  await db
    .insert(schedules)
    .values({ namespace, workflowId, name, lastExecutionId: executionId })
    .onConflictDoUpdate({ target: KEY, set: { lastExecutionId: executionId } });
}

async function setScheduledThrough(db: Database, workflow: WorkflowName, time: SQL): Promise<number> {
  const [row] = await db
    .update(workflows)
    .set({ scheduledThrough: time })
    .where(of(workflows, workflow))
    .returning({ through: workflows.scheduledThrough });
  return row?.through ?? 0;
}

/** Takes back to `now` the times past `latest`, which a clock that was ahead has stored. */
export async function correctScheduleTimes(
  db: Database,
  workflow: WorkflowName,
  { now, latest }: { now: number; latest: number },
): Promise<void> {
  await db
    .update(schedules)
    .set({ since: now })
    .where(and(of(schedules, workflow), gt(schedules.since, latest)));
  await db
    .update(workflows)
    .set({ scheduledThrough: now })
    .where(and(of(workflows, workflow), gt(workflows.scheduledThrough, latest)));
}

/** The time up to which a workflow's ticks have been dealt with. For schedules that are new, that is now. */
export function readScheduledThrough(db: Database, workflow: WorkflowName, now: number): Promise<number> {
  return setScheduledThrough(db, workflow, sql`coalesce(${workflows.scheduledThrough}, ${now})`);
}

export async function advanceSchedules(db: Database, workflow: WorkflowName, through: number): Promise<void> {
  await setScheduledThrough(db, workflow, sql`greatest(${workflows.scheduledThrough}, ${through})`);
}

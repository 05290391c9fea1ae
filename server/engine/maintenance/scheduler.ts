import { compileSchedule, type NextTick } from "../../../sdk/format/cron.js";
import type { Schedule } from "../../../sdk/format/definition.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import {
  advanceSchedules,
  correctScheduleTimes,
  noteTick,
  readScheduledThrough,
  readSchedules,
  scheduleNames,
} from "../../store/schedules.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { CLOCK_TOLERANCE_MS } from "../base/checked-time.js";
import { toDateTime } from "../base/date-time.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { nameOf } from "../catalog/stored-catalog.js";
import { type StartDeps, start } from "../starts/start.js";

// Servers whose clocks agree are never this far apart, so a stored time beyond it is wrong.
const MAX_AHEAD_MS = 5 * CLOCK_TOLERANCE_MS;

export type SchedulerDeps = Pick<Services, "db" | "telemetry"> & StartDeps;

/** Looks back over ever longer spans, so that a long downtime costs no more than a short one. */
function latestTick(nextTick: NextTick, after: number, now: number): number | undefined {
  for (let span = 60_000; ; span *= 16) {
    const from = Math.max(after, now - span);
    let latest: number | undefined;
    for (let tick = nextTick(from); tick <= now; tick = nextTick(tick)) latest = tick;
    if (latest !== undefined || from === after) return latest;
  }
}

/** The schedules of one workflow. Each workflow has a job of its own, so a slow or failing one holds up no other. */
class WorkflowSchedules {
  workflow: CompiledWorkflow;
  readonly job: BackgroundJob;
  /** After a run of the job that failed, this time is in the past. */
  #dueAt = Number.POSITIVE_INFINITY;
  #ranAt = Number.NEGATIVE_INFINITY;
  readonly #deps: SchedulerDeps;
  readonly #alarm: NextAlarm;

  constructor(deps: SchedulerDeps, workflow: CompiledWorkflow) {
    this.#deps = deps;
    this.workflow = workflow;
    this.job = backgroundJob(deps.telemetry, () => this.#catchUp());
    this.#alarm = new NextAlarm(deps.clock, () => void this.job.request());
  }

  async stop(): Promise<void> {
    await this.job.stop();
    this.#alarm.cancel();
  }

  /** Whether an alarm was missed, its job failed, or the clock has been set back since. */
  isOverdue(now: number): boolean {
    return this.#dueAt <= now || this.#ranAt > now + MAX_AHEAD_MS;
  }

  async #catchUp(): Promise<void> {
    const { db, clock } = this.#deps;
    const { workflow } = this;
    const { schedules = [] } = workflow.plan.definition;
    const now = clock.now();
    this.#dueAt = this.#ranAt = now;
    const states = await readSchedules(db, workflow);
    const through = await readScheduledThrough(db, workflow, now);
    const latest = clock.now() + MAX_AHEAD_MS;
    if (through > latest || states.some(({ since }) => (since ?? 0) > latest))
      await correctScheduleTimes(db, workflow, { now, latest });
    let next = Number.POSITIVE_INFINITY;
    for (const [index, name] of scheduleNames(schedules).entries()) {
      const schedule = schedules[index] as Schedule;
      const state = states.find((each) => each.name === name);
      const nextTick = compileSchedule(schedule);
      const tick = latestTick(nextTick, Math.max(through, state?.since ?? 0), now);
      if (tick !== undefined)
        await this.#start(workflow, { ...schedule, index, name }, tick, state?.queuedAt ?? null);
      next = Math.min(next, nextTick(now));
    }
    await advanceSchedules(db, workflow, now);
    this.#dueAt = next;
    this.#alarm.setBy(next);
  }

  /** `queuedAt` is when an execution of this schedule was created that has yet to begin. */
  async #start(
    workflow: CompiledWorkflow,
    { input, index, name }: Schedule & { index: number; name: string },
    tick: number,
    queuedAt: number | null,
  ): Promise<void> {
    const { db, telemetry } = this.#deps;
    const { namespace, workflowId } = workflow;
    const scheduledAt = toDateTime(tick);
    const skip = (reason: string): void =>
      telemetry.logger.warn(
        { namespace, workflowId, scheduledAt },
        `A scheduled start was skipped: ${reason}`,
      );
    if (queuedAt !== null) {
      // If it is newer than the tick, another server has just started it for this one.
      if (queuedAt < tick) skip("The execution of an earlier tick is still queued.");
      return;
    }
    const idempotencyKey = `schedule ${index} ${scheduledAt}`;
    try {
      const request = {
        namespace,
        workflowId,
        input,
        idempotencyKey,
        metadata: { scheduledAt },
        by: "schedule",
      };
      await noteTick(db, workflow, name, (await start(this.#deps, request)).id);
    } catch (error) {
      if (!(error instanceof MillraceError) || error.code === "UNAVAILABLE") throw error;
      skip(error.message);
    }
  }
}

/** Starts workflows on their schedules. Every server does; the tick's idempotency key lets only one succeed. */
export class Scheduler {
  readonly #deps: SchedulerDeps;
  readonly #workflows = new Map<string, WorkflowSchedules>();

  constructor(deps: SchedulerDeps) {
    this.#deps = deps;
  }

  get jobs(): BackgroundJob[] {
    return [...this.#workflows.values()].map(({ job }) => job);
  }

  /** Follows the current workflows, and has each that changed start what is due. */
  async update(): Promise<void> {
    const { catalog, settings } = this.#deps;
    // The schedules of a workflow whose code this server lacks are left to the servers that have it.
    const versions =
      settings.role === "temporary"
        ? []
        : catalog.stored.scheduled().filter((each) => catalog.canStart(each));
    const workflows = await Promise.all(versions.map(({ id }) => catalog.compiled(id)));
    const current = new Map(workflows.map((workflow) => [nameOf(workflow), workflow]));
    for (const [name, removed] of this.#workflows) {
      if (current.has(name)) continue;
      this.#workflows.delete(name);
      void removed.stop();
    }
    for (const [name, workflow] of current) {
      if (this.#workflows.get(name)?.workflow === workflow) continue;
      const schedules = this.#workflows.get(name) ?? new WorkflowSchedules(this.#deps, workflow);
      this.#workflows.set(name, schedules);
      schedules.workflow = workflow;
      void schedules.job.request();
    }
  }

  retryOverdue(): void {
    const now = this.#deps.clock.now();
    for (const schedules of this.#workflows.values())
      if (schedules.isOverdue(now)) void schedules.job.request();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#workflows.values()].map((schedules) => schedules.stop()));
  }
}

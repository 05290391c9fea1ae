import { compileSchedule, type NextTick } from "../../../sdk/format/cron.js";
import type { Schedule } from "../../../sdk/format/definition.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import {
  advanceSchedules,
  noteTick,
  readScheduledThrough,
  readSchedules,
  scheduleNames,
} from "../../store/schedules.js";
import { nameOf } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import { Chore } from "../chore.js";
import { start } from "../control/starts.js";
import type { Core } from "../core.js";
import { NextAlarm } from "../next-alarm.js";
import { toDateTime } from "../time.js";

/** Looks back over ever longer spans, so that a long downtime costs no more than a short one. */
function latestTick(nextTick: NextTick, after: number, now: number): number | undefined {
  for (let span = 60_000; ; span *= 16) {
    const from = Math.max(after, now - span);
    let latest: number | undefined;
    for (let tick = nextTick(from); tick <= now; tick = nextTick(tick)) latest = tick;
    if (latest !== undefined || from === after) return latest;
  }
}

/** The schedules of a workflow whose code this server lacks are left to the servers that have it. */
function isScheduledHere({ plan, isRunnable, schemas, code }: CompiledWorkflow): boolean {
  const canStart = isRunnable && (schemas.input === null || code?.inputSchema !== undefined);
  return canStart && Boolean(plan.definition.schedules?.length);
}

/** The schedules of one workflow. Each workflow has a job of its own, so a slow or failing one holds up no other. */
class WorkflowSchedules {
  program: CompiledWorkflow;
  readonly chore: Chore;
  /** In the past after a run that failed. */
  dueAt = Number.POSITIVE_INFINITY;
  readonly #core: Core;
  readonly #alarm: NextAlarm;

  constructor(core: Core, program: CompiledWorkflow) {
    this.#core = core;
    this.program = program;
    this.chore = new Chore(
      () => this.#catchUp(),
      (error) => core.telemetry.backgroundError(error),
    );
    this.#alarm = new NextAlarm(core.clock, () => void this.chore.request());
  }

  async stop(): Promise<void> {
    await this.chore.stop();
    this.#alarm.cancel();
  }

  async #catchUp(): Promise<void> {
    const { db, clock } = this.#core;
    const { program } = this;
    const { schedules = [] } = program.plan.definition;
    const now = clock.now();
    this.dueAt = now;
    const states = await readSchedules(db, program);
    const through = await readScheduledThrough(db, program, now);
    let next = Number.POSITIVE_INFINITY;
    for (const [index, name] of scheduleNames(schedules).entries()) {
      const schedule = schedules[index] as Schedule;
      const state = states.find((each) => each.name === name);
      const nextTick = compileSchedule(schedule);
      const tick = latestTick(nextTick, Math.max(through, state?.since ?? 0), now);
      if (tick !== undefined)
        await this.#start(program, { ...schedule, index, name }, tick, state?.queuedAt ?? null);
      next = Math.min(next, nextTick(now));
    }
    await advanceSchedules(db, program, now);
    this.dueAt = next;
    this.#alarm.setBy(next);
  }

  /** `queuedAt` is when an execution of this schedule was created that has yet to begin. */
  async #start(
    program: CompiledWorkflow,
    { input, index, name }: Schedule & { index: number; name: string },
    tick: number,
    queuedAt: number | null,
  ): Promise<void> {
    const { db, telemetry } = this.#core;
    const { namespace, workflowId } = program;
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
      await noteTick(db, program, name, (await start(this.#core, request)).id);
    } catch (error) {
      if (!(error instanceof MillraceError) || error.code === "UNAVAILABLE") throw error;
      skip(error.message);
    }
  }
}

/** Starts workflows on their schedules. Every server does; the tick's idempotency key lets only one succeed. */
export class Scheduler {
  readonly #core: Core;
  readonly #workflows = new Map<string, WorkflowSchedules>();

  constructor(core: Core) {
    this.#core = core;
  }

  get chores(): Chore[] {
    return [...this.#workflows.values()].map(({ chore }) => chore);
  }

  /** Follows the current workflows, and has each start what is due. */
  async update(): Promise<void> {
    const programs = (await this.#core.catalog.currentPrograms()).filter(isScheduledHere);
    const current = new Map(
      programs.map((program) => [nameOf(program.namespace, program.workflowId), program]),
    );
    for (const [name, removed] of this.#workflows) {
      if (current.has(name)) continue;
      this.#workflows.delete(name);
      void removed.stop();
    }
    for (const [name, program] of current) {
      const schedules = this.#workflows.get(name) ?? new WorkflowSchedules(this.#core, program);
      this.#workflows.set(name, schedules);
      schedules.program = program;
      void schedules.chore.request();
    }
  }

  retryOverdue(): void {
    const now = this.#core.clock.now();
    for (const { dueAt, chore } of this.#workflows.values()) if (dueAt <= now) void chore.request();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#workflows.values()].map((schedules) => schedules.stop()));
  }
}

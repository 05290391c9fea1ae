import { Cron } from "croner";
import { MillraceError } from "../../../sdk/client/errors.js";
import type { Schedule } from "../../../sdk/format/definition.js";
import { advanceSchedules, readScheduledThrough } from "../../store/schedules.js";
import type { Program } from "../catalog/program.js";
import { start } from "../control/starts.js";
import type { Core } from "../core.js";
import { toDateTime } from "../time.js";

function tickAfter(cron: Cron, time: number): number {
  return cron.nextRun(new Date(time))?.getTime() ?? Number.POSITIVE_INFINITY;
}

/** Looks back over ever longer spans, so that a long downtime costs no more than a short one. */
function latestTick(cron: Cron, after: number, now: number): number | undefined {
  for (let span = 60_000; ; span *= 16) {
    const from = Math.max(after, now - span);
    let latest: number | undefined;
    for (let tick = tickAfter(cron, from); tick <= now; tick = tickAfter(cron, tick)) latest = tick;
    if (latest !== undefined || from === after) return latest;
  }
}

/** The schedules of a workflow whose code this server lacks are left to the servers that have it. */
function canStart({ isRunnable, schemas, code }: Program): boolean {
  return isRunnable && (schemas.input === null || code?.inputSchema !== undefined);
}

/** Starts workflows on their schedules. Every server does; the tick's idempotency key lets only one succeed. */
export class Scheduler {
  readonly #core: Core;
  readonly #onDue: () => void;
  #cancelTimer: (() => void) | undefined;
  #dueAt = Number.POSITIVE_INFINITY;

  constructor(core: Core, onDue: () => void) {
    this.#core = core;
    this.#onDue = onDue;
  }

  /** True after a tick that failed. */
  get isOverdue(): boolean {
    return this.#dueAt <= this.#core.clock.now();
  }

  async tick(): Promise<void> {
    const { catalog, clock } = this.#core;
    const now = clock.now();
    this.stop();
    this.#dueAt = now;
    let next = Number.POSITIVE_INFINITY;
    for (const program of await catalog.currentPrograms()) {
      const { schedules } = program.plan.definition;
      if (schedules?.length && canStart(program))
        next = Math.min(next, await this.#catchUp(program, schedules, now));
    }
    this.#dueAt = next;
    if (next < Number.POSITIVE_INFINITY) this.#cancelTimer = clock.at(next, this.#onDue);
  }

  stop(): void {
    this.#cancelTimer?.();
  }

  /** Gives the time of the workflow's next tick. */
  async #catchUp(program: Program, schedules: readonly Schedule[], now: number): Promise<number> {
    const { db } = this.#core;
    const through = await readScheduledThrough(db, program, now);
    let next = Number.POSITIVE_INFINITY;
    for (const [index, schedule] of schedules.entries()) {
      const cron = new Cron(schedule.cron, { timezone: schedule.timeZone ?? "UTC" });
      const tick = latestTick(cron, through, now);
      if (tick !== undefined) await this.#start(program, schedule, index, tick);
      next = Math.min(next, tickAfter(cron, now));
    }
    await advanceSchedules(db, program, now);
    return next;
  }

  async #start(
    { namespace, workflowId }: Program,
    { input }: Schedule,
    index: number,
    tick: number,
  ): Promise<void> {
    const scheduledAt = toDateTime(tick);
    const idempotencyKey = `schedule ${index} ${scheduledAt}`;
    try {
      await start(this.#core, {
        namespace,
        workflowId,
        input,
        idempotencyKey,
        metadata: { scheduledAt },
        by: "schedule",
      });
    } catch (error) {
      if (!(error instanceof MillraceError) || error.code === "UNAVAILABLE") throw error;
      this.#core.telemetry.logger.warn(
        { namespace, workflowId, scheduledAt },
        `A scheduled start was refused: ${error.message}`,
      );
    }
  }
}

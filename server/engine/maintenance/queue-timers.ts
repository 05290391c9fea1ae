import { setTimeout as sleep } from "node:timers/promises";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import { endOverdue } from "../../store/cancellation.js";
import { endDelays, listDueStarts, lockDueStarts } from "../../store/delayed.js";
import type { Admission } from "../admission/admission.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";

const LOCKED_RETRY_MS = 50;

const timeoutWhile = (state: string): StoredFailure => ({
  name: "TimeoutError",
  message: `The execution was still ${state} when its deadline passed.`,
  nodeId: null,
  stack: null,
});

const ERRORS = { queued: timeoutWhile("queued"), held: timeoutWhile("held") };

interface Deps extends Pick<Services, "db" | "clock" | "telemetry" | "wakeups"> {
  readonly admission: Admission;
}

/**
 * Passes delayed executions to admission when their time has come, and ends the queued and held ones whose deadline
 * has passed. An execution that has an owner watches its own.
 */
export class QueueTimers {
  readonly job: BackgroundJob;
  readonly #deps: Deps;
  readonly #alarm: NextAlarm;
  #foundNothing = false;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#run());
    this.#alarm = new NextAlarm(deps.clock, () => void this.job.request());
  }

  /** A queued or held execution has this start time or deadline, if any. */
  expect(time: number | null): void {
    if (time !== null && !this.#isStopped) this.#alarm.setBy(time);
  }

  stop(): void {
    this.#isStopped = true;
    this.#alarm.cancel();
  }

  async #run(): Promise<void> {
    const count = (await this.#endDelays()) + (await this.#timeOut());
    // A due row may be locked, and the poll would then find it again at once. One run for nothing is usual, since a
    // poll may have seen the rows of the run before.
    if (count === 0 && this.#foundNothing) await sleep(LOCKED_RETRY_MS);
    this.#foundNothing = count === 0;
    // The poll finds the next time, and what is left to clean up.
    this.#deps.wakeups.emit("pollDue");
  }

  /** Their starts were acknowledged long ago, so a full limit queues them and never refuses them. */
  async #endDelays(): Promise<number> {
    const { db, clock, admission, wakeups } = this.#deps;
    const due = await listDueStarts(db, clock.now());
    if (due.length === 0) return 0;
    const placed = await admission.inRound(due, async (tx, round) => {
      const locked = await lockDueStarts(
        tx,
        due.map(({ id }) => id),
        clock.now(),
      );
      await round.prepare(locked);
      for (const execution of locked.sort((a, b) => b.priority - a.priority)) round.place(execution, true);
      await endDelays(tx, locked);
      return locked;
    });
    for (const { id } of placed) wakeups.emit("changed", id, false);
    if (placed.some(({ slotQueue }) => slotQueue !== null)) wakeups.emit("slotsChanged");
    return placed.length;
  }

  async #timeOut(): Promise<number> {
    const { db, clock, telemetry, wakeups } = this.#deps;
    const overdue = await endOverdue(db, clock.now(), ERRORS);
    for (const execution of overdue) {
      wakeups.emit("changed", execution.id, true);
      telemetry.runEnded(execution, "TIMED_OUT", JSON.parse(execution.error));
    }
    if (overdue.length > 0) wakeups.emit("slotsChanged");
    return overdue.length;
  }
}

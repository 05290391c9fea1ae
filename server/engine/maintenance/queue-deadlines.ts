import { setTimeout as sleep } from "node:timers/promises";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import { endOverdue } from "../../store/cancellation.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";

const LOCKED_RETRY_MS = 50;

const STILL_QUEUED: StoredFailure = {
  name: "TimeoutError",
  message: "The execution was still queued when its deadline passed.",
  nodeId: null,
  stack: null,
};

type Deps = Pick<Services, "db" | "clock" | "telemetry" | "wakeups">;

/** Ends the queued executions whose deadline has passed. An execution that has an owner watches its own. */
export class QueueDeadlines {
  readonly job: BackgroundJob;
  readonly #deps: Deps;
  readonly #alarm: NextAlarm;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#timeOut());
    this.#alarm = new NextAlarm(deps.clock, () => void this.job.request());
  }

  /** A queued execution has this deadline, if any. */
  expect(deadlineAt: number | null): void {
    if (deadlineAt !== null && !this.#isStopped) this.#alarm.setBy(deadlineAt);
  }

  stop(): void {
    this.#isStopped = true;
    this.#alarm.cancel();
  }

  async #timeOut(): Promise<void> {
    const { db, clock, telemetry, wakeups } = this.#deps;
    const overdue = await endOverdue(db, clock.now(), STILL_QUEUED);
    for (const execution of overdue) {
      wakeups.emit("changed", execution.id, true);
      telemetry.runEnded(execution, "TIMED_OUT", STILL_QUEUED);
    }
    if (overdue.length > 0) wakeups.emit("slotsChanged");
    // An overdue row may be locked, and the poll would then find it again at once.
    else await sleep(LOCKED_RETRY_MS);
    // The poll finds the next deadline, and what is left to clean up.
    wakeups.emit("pollDue");
  }
}

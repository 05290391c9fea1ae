import { setTimeout as sleep } from "node:timers/promises";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import { endOverdue } from "../../store/cancellation.js";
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

type Deps = Pick<Services, "db" | "clock" | "telemetry" | "wakeups">;

/** Ends the queued and held executions whose deadline has passed. An execution that has an owner watches its own. */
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

  /** A queued or held execution has this deadline, if any. */
  expect(deadlineAt: number | null): void {
    if (deadlineAt !== null && !this.#isStopped) this.#alarm.setBy(deadlineAt);
  }

  stop(): void {
    this.#isStopped = true;
    this.#alarm.cancel();
  }

  async #timeOut(): Promise<void> {
    const { db, clock, telemetry, wakeups } = this.#deps;
    const overdue = await endOverdue(db, clock.now(), ERRORS);
    for (const execution of overdue) {
      wakeups.emit("changed", execution.id, true);
      telemetry.runEnded(execution, "TIMED_OUT", JSON.parse(execution.error));
    }
    if (overdue.length > 0) wakeups.emit("slotsChanged");
    // An overdue row may be locked, and the poll would then find it again at once.
    else await sleep(LOCKED_RETRY_MS);
    // The poll finds the next deadline, and what is left to clean up.
    wakeups.emit("pollDue");
  }
}

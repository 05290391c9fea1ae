import { setTimeout as sleep } from "node:timers/promises";
import type { Core } from "../engine/core.js";
import type { Attempt } from "../engine/run/attempt.js";
import { isHanging } from "./hang.js";
import type { ManualClock } from "./manual-clock.js";

// In real time. Soon enough to be seen before a test runner's usual time-out of 5 seconds.
const WARN_AFTER_MS = 4000;

/** Waits until an engine has done all that it can without its clock moving. */
export class Settler {
  readonly #core: Core;
  readonly #clock: ManualClock;
  readonly #patienceMs: number;
  readonly #firstSeen = new WeakMap<Attempt, number>();
  readonly #warnedOf = new WeakSet<Attempt>();

  /** `patienceMs` is the real time for which it waits for one attempt. */
  constructor(core: Core, clock: ManualClock, patienceMs: number) {
    this.#patienceMs = patienceMs;
    this.#core = core;
    this.#clock = clock;
  }

  async settle(): Promise<void> {
    const { worker, upkeep, admission } = this.#core;
    const isBusy = (): boolean =>
      this.#clock.isRinging ||
      worker.isBusy ||
      upkeep.chores.some((chore) => chore.isRunning) ||
      worker.runningAttempts().filter((attempt) => this.#isAwaited(attempt)).length > 0;
    let surveyedAt = -1;
    for (;;) {
      if (isBusy()) await sleep(1);
      else if (surveyedAt === worker.turns) return;
      else {
        // What is parked or queued shows only in the database.
        surveyedAt = worker.turns;
        await upkeep.survey.request();
        if (upkeep.anyQueued) await admission.rounds.request();
      }
    }
  }

  #isAwaited(attempt: Attempt): boolean {
    if (isHanging(attempt.abortSignal())) return false;
    if (!this.#firstSeen.has(attempt)) this.#firstSeen.set(attempt, performance.now());
    const elapsedMs = performance.now() - (this.#firstSeen.get(attempt) as number);
    if (elapsedMs >= Math.min(WARN_AFTER_MS, this.#patienceMs) && !this.#warnedOf.has(attempt)) {
      this.#warnedOf.add(attempt);
      this.#core.telemetry.logger.warn(
        { executionId: attempt.executionId, nodeId: attempt.node.id },
        `A step has not returned, and the test engine waits ${this.#patienceMs} ms for it. If it is meant not to, use hang() from millrace/testing. If it needs longer, set stepPatience`,
      );
    }
    return elapsedMs < this.#patienceMs;
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { jobsOf, type Parts } from "../engine/parts.js";
import type { RunningCall } from "../engine/undo/action-calls.js";
import { isHanging } from "./hang.js";
import type { ManualClock } from "./manual-clock.js";

// In real time. Soon enough to be seen before a test runner's usual time-out of 5 seconds.
const WARN_AFTER_MS = 4000;

/** Waits until an engine has done all that it can without its clock moving. */
export class Settler {
  readonly #parts: Parts;
  readonly #clock: ManualClock;
  readonly #patienceMs: number;
  readonly #firstSeen = new WeakMap<RunningCall, number>();
  readonly #warnedOf = new WeakSet<RunningCall>();

  /** `patienceMs` is the real time for which it waits for one attempt. */
  constructor(parts: Parts, clock: ManualClock, patienceMs: number) {
    this.#patienceMs = patienceMs;
    this.#parts = parts;
    this.#clock = clock;
  }

  async settle(): Promise<void> {
    const { worker, endings, limiter, router, pauses, bulk, poller, admission } = this.#parts;
    const isBusy = (): boolean =>
      this.#clock.hasOverdueTimers ||
      worker.isBusy ||
      endings.isBusy ||
      limiter.isBusy ||
      router.size > 0 ||
      jobsOf(this.#parts).some((job) => job.isRunning) ||
      [...worker.runningAttempts(), ...endings.runningCalls()].filter((attempt) => this.#isAwaited(attempt))
        .length > 0;
    const turns = (): number => worker.turns + endings.turns + router.turns + pauses.turns + bulk.turns;
    let polledAt = -1;
    for (;;) {
      if (isBusy()) await sleep(1);
      else if (polledAt === turns()) return;
      else {
        // What is parked or queued shows only in the database.
        polledAt = turns();
        await poller.job.request();
        if (poller.anyAwaitingSlot) await admission.sweep.request();
      }
    }
  }

  #isAwaited(attempt: RunningCall): boolean {
    if (isHanging(attempt.abortSignal())) return false;
    if (!this.#firstSeen.has(attempt)) this.#firstSeen.set(attempt, performance.now());
    const elapsedMs = performance.now() - (this.#firstSeen.get(attempt) as number);
    if (elapsedMs >= Math.min(WARN_AFTER_MS, this.#patienceMs) && !this.#warnedOf.has(attempt)) {
      this.#warnedOf.add(attempt);
      this.#parts.telemetry.logger.warn(
        { executionId: attempt.executionId, nodeId: attempt.node.id },
        `A step has not returned, and the test engine waits ${this.#patienceMs} ms for it. If it is meant not to, use hang() from millrace/testing. If it needs longer, set stepPatience`,
      );
    }
    return elapsedMs < this.#patienceMs;
  }
}

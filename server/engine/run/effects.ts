import Denque from "denque";
import type { NodeHandler, Outcome } from "../../nodes/behaviour.js";
import { retryAfterOf } from "../../nodes/failure.js";
import { type Clock, monotonicClock } from "../base/clock.js";
import type { Attempt } from "./attempt.js";
import { sizeOfOutcome } from "./delivery.js";
import { ProgressReports, type Report } from "./progress-reports.js";
import type { NodeContext } from "./run-context.js";

class TimeoutError extends Error {
  override readonly name: string = "TimeoutError";
}

export const attemptTimedOut = (limitMs: number): Error =>
  new TimeoutError(`The attempt did not finish within ${limitMs} ms.`);

export const stopping = (): Error => new DOMException("The execution is stopping.", "AbortError");

/** How an attempt ended. Nothing is recorded for one that was cut off. */
type Ending = { readonly attempt: Attempt } & (
  | { readonly outcome: Outcome }
  | { readonly error: unknown }
  | { readonly cutOff: true }
);

interface EffectsOwner extends NodeContext {
  readonly handler: NodeHandler;
  returned(attempt: Attempt, outcome: Outcome): void;
  threw(attempt: Attempt, error: unknown): void;
}

/** A node's attempts that touch the outside world, from their start until they are on disk. */
export class Effects {
  readonly #runner: EffectsOwner;
  /** With the time at which each began, oldest first. */
  readonly #underWay = new Map<Attempt, number>();
  /** Those that the node has yet to record, in its next turn. */
  readonly #endings: Ending[] = [];
  #returnedBytes = 0;
  /** Where each finished message that still holds a slot is recorded. */
  readonly #recording = new Denque<number>();
  #progress: ProgressReports | undefined;
  #lastActivity = 0;
  /** The functions that stop the timers that run only while attempts do. */
  #timers: Set<() => void> | undefined;

  constructor(runner: EffectsOwner) {
    this.#runner = runner;
  }

  get count(): number {
    return this.#underWay.size + this.#endings.length;
  }

  running(): Attempt[] {
    return [...this.#underWay.keys()];
  }

  /** A message keeps its slot until its record is on disk, so a crash repeats at most `concurrency` attempts. */
  holdSlot(position: number): void {
    this.#recording.push(position);
  }

  unrecorded(): number {
    const { durable } = this.#runner.run.journal;
    while ((this.#recording.peekFront() ?? Number.POSITIVE_INFINITY) <= durable) this.#recording.shift();
    return this.#recording.length;
  }

  start(attempt: Attempt): void {
    const { node, run, handler } = this.#runner;
    const { elementTimeoutMs, idleLimitMs } = node.policy;
    const began = run.host.clock.now();
    this.#underWay.set(attempt, began);
    if (this.#underWay.size === 1) {
      this.#showActivity();
      if (idleLimitMs !== undefined) this.#watchIdleness(idleLimitMs);
      if (elementTimeoutMs !== undefined) run.attemptAlarm.setBy(began + elementTimeoutMs);
    }
    attempt.delivery.permit?.begin();
    const trace = run.host.telemetry.beginAttempt(run.record, node.id);
    const onReturn = (outcome: Outcome): void => {
      trace.end();
      this.#finish({ attempt, outcome });
    };
    const onError = (error: unknown): void => {
      trace.fail(error);
      this.#finish({ attempt, error });
    };
    try {
      const result = trace.run(attempt.attempt, () => handler.handle(attempt.message, attempt));
      Promise.resolve(result).then(onReturn, onError);
    } catch (error) {
      onError(error);
    }
  }

  /** A report also resets the node's idle limit. */
  reportProgress(report: Report): void {
    this.#showActivity();
    this.#progress ??= new ProgressReports(this.#runner);
    this.#progress.add(report);
  }

  recordProgress(): void {
    this.#progress?.record(false);
  }

  #showActivity(): void {
    const { node, run } = this.#runner;
    if (node.policy.idleLimitMs !== undefined) this.#lastActivity = run.host.clock.now();
  }

  /** Cuts off whatever has not finished by then. */
  windDown(clock: Clock, graceMs: number): void {
    if (this.#underWay.size === 0) return;
    if (graceMs === 0) this.#cutOff();
    else this.#at(clock, clock.now() + graceMs, () => this.#cutOff());
  }

  /** Tells the attempts to stop. An effect may have happened all the same, so they get time to report it. */
  abort(): void {
    for (const attempt of this.running()) attempt.abort(stopping());
    this.windDown(monotonicClock, this.#runner.run.host.settings.abortGraceMs);
  }

  #cutOff(): void {
    const reason = stopping();
    if (!this.#runner.failure) this.#runner.run.attemptWasCutOff();
    for (const attempt of this.#underWay.keys()) {
      this.#finish({ attempt, cutOff: true });
      attempt.abort(reason);
    }
  }

  #finish(ending: Ending): void {
    if (!this.#underWay.delete(ending.attempt)) return;
    const { attempt } = ending;
    attempt.isOver = true;
    attempt.delivery.permit?.end("error" in ending ? retryAfterOf(ending.error) : 0);
    attempt.delivery.permit = undefined;
    this.#showActivity();
    if (this.#underWay.size === 0 && this.#timers) {
      for (const stop of this.#timers) stop();
      this.#timers = undefined;
    }
    if ("outcome" in ending) this.#countReturned(sizeOfOutcome(ending.outcome));
    // An attempt that throws because it was told to stop has not failed.
    const isCutOff = attempt.isAborted && "error" in ending;
    if (this.#endings.push(isCutOff ? { attempt, cutOff: true } : ending) === 1)
      this.#runner.later(() => this.#recordEndings());
  }

  #countReturned(bytes: number): void {
    this.#returnedBytes += bytes;
    this.#runner.run.memory.addUnstored(bytes);
  }

  #recordEndings(): void {
    const runner = this.#runner;
    const { journal, commits } = runner.run;
    // Many nodes may return a large value at once, and together those would not fit in one commit.
    if (journal.isFull) {
      commits.onceDurable(journal.position, () => runner.later(() => this.#recordEndings()));
      return;
    }
    this.#progress?.record(true);
    this.#countReturned(-this.#returnedBytes);
    for (const ending of this.#endings.splice(0)) {
      const { logged, message, attempt } = ending.attempt;
      if (logged)
        runner.record({
          type: "Logged",
          messageId: message.envelope.id,
          attempt,
          lines: logged.lines,
          dropped: logged.dropped,
        });
      if ("cutOff" in ending) continue;
      runner.head.attemptedAt = runner.run.journal.position + 1;
      if ("outcome" in ending) runner.returned(ending.attempt, ending.outcome);
      else runner.threw(ending.attempt, ending.error);
    }
  }

  #at(clock: Clock, time: number, onDue: () => void): void {
    const stop = clock.at(time, () => {
      this.#timers?.delete(stop);
      onDue();
    });
    this.#timers ??= new Set();
    this.#timers.add(stop);
  }

  /** Ends the attempts that are overdue. No other is due before the oldest that is left. */
  timeOutAttempts(): void {
    const { node, run } = this.#runner;
    const limitMs = node.policy.elementTimeoutMs;
    if (limitMs === undefined) return;
    for (const [attempt, began] of this.#underWay) {
      if (began + limitMs > run.host.clock.now()) {
        run.attemptAlarm.setBy(began + limitMs);
        return;
      }
      const error = attemptTimedOut(limitMs);
      this.#finish({ attempt, error });
      attempt.abort(error);
    }
  }

  #watchIdleness(limitMs: number): void {
    const runner = this.#runner;
    const { clock } = runner.run.host;
    this.#at(clock, this.#lastActivity + limitMs, () => {
      if (clock.now() < this.#lastActivity + limitMs) {
        this.#watchIdleness(limitMs);
        return;
      }
      runner.later(() => {
        runner.timeOut(`Node "${runner.node.id}" showed no output or progress for ${limitMs} ms.`);
        // Its attempts have already had the whole limit, so they get no grace period.
        this.windDown(clock, 0);
      });
    });
  }
}

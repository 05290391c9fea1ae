import Denque from "denque";
import type { Outcome } from "../../nodes/behaviour.js";
import type { Clock } from "../clock.js";
import type { Attempt } from "./attempt.js";
import type { HandlerRunner } from "./handler-runner.js";

class TimeoutError extends Error {
  override readonly name: string = "TimeoutError";
}

/** A node's attempts that touch the outside world, from their start until they are on disk. */
export class Effects {
  readonly #runner: HandlerRunner;
  readonly #underWay = new Set<Attempt>();
  /** Attempts that are over, and whose outcome the node has yet to take in. */
  #returning = 0;
  /** Where each settled message that still holds a slot is recorded. */
  readonly #recording = new Denque<number>();
  #lastActivity = 0;
  #cancelIdleCheck: (() => void) | undefined;
  #cancelGrace: (() => void)[] = [];

  constructor(runner: HandlerRunner) {
    this.#runner = runner;
  }

  get count(): number {
    return this.#underWay.size + this.#returning;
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
    const runner = this.#runner;
    const { node, run, handler } = runner;
    const { elementTimeoutMs, idleLimitMs } = node.policy;
    if (idleLimitMs !== undefined && this.#underWay.size === 0) {
      this.showActivity();
      this.#checkIdleness(idleLimitMs);
    }
    this.#underWay.add(attempt);
    if (elementTimeoutMs !== undefined) {
      attempt.cancelTimeout = run.host.clock.at(run.now + elementTimeoutMs, () => {
        const error = new TimeoutError(`The attempt did not finish within ${elementTimeoutMs} ms.`);
        this.#finish(attempt, () => runner.threw(attempt, error));
        attempt.abort(error);
      });
    }
    const call = (): Outcome | Promise<Outcome> => handler.handle(attempt.message, attempt);
    run.host.telemetry.trace(run.record, node, attempt.attempt, call).then(
      (outcome) => this.#finish(attempt, () => runner.returned(attempt, outcome)),
      (error: unknown) => this.#finish(attempt, () => runner.threw(attempt, error)),
    );
  }

  showActivity(): void {
    if (this.#runner.node.policy.idleLimitMs !== undefined)
      this.#lastActivity = this.#runner.run.host.clock.now();
  }

  /** Cuts off whatever has not finished by then. Nothing of it is recorded. */
  windDown(clock: Clock, graceMs: number): void {
    if (this.#underWay.size === 0) return;
    if (graceMs === 0) this.#cutOff();
    else this.#cancelGrace.push(clock.at(clock.now() + graceMs, () => this.#cutOff()));
  }

  #cutOff(): void {
    const reason = new DOMException("The execution is stopping.", "AbortError");
    this.#runner.run.attemptWasCutOff(this.#runner);
    for (const attempt of this.#underWay) {
      this.#finish(attempt);
      attempt.abort(reason);
    }
  }

  #finish(attempt: Attempt, takeIn?: () => void): void {
    if (attempt.isOver) return;
    attempt.isOver = true;
    attempt.cancelTimeout?.();
    this.#underWay.delete(attempt);
    this.showActivity();
    if (this.#underWay.size === 0) {
      this.#cancelIdleCheck?.();
      for (const cancel of this.#cancelGrace) cancel();
      this.#cancelGrace.length = 0;
    }
    this.#returning++;
    this.#runner.later(() => {
      this.#returning--;
      if (!takeIn) return;
      this.#runner.head.attemptedAt = this.#runner.run.journal.position + 1;
      takeIn();
    });
  }

  #checkIdleness(limitMs: number): void {
    const runner = this.#runner;
    const { clock } = runner.run.host;
    this.#cancelIdleCheck = clock.at(this.#lastActivity + limitMs, () => {
      if (clock.now() < this.#lastActivity + limitMs) this.#checkIdleness(limitMs);
      else
        runner.later(() =>
          runner.timeOut(`Node "${runner.node.id}" showed no output or progress for ${limitMs} ms.`),
        );
    });
  }
}

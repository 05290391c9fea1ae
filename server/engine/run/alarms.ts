import type { Clock } from "../base/clock.js";

/** The timers of a run that are set again from the journal when it is restored. */
export class Alarms {
  readonly #clock: Clock;
  /** The time of each, by the function that stops it. */
  readonly #times = new Map<() => void, number>();
  #isStopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  set(time: number, onDue: () => void): () => void {
    if (this.#isStopped) return () => {};
    const stop = this.#clock.at(time, () => {
      this.#times.delete(stop);
      onDue();
    });
    this.#times.set(stop, time);
    return () => {
      this.#times.delete(stop);
      stop();
    };
  }

  /** When a parked execution must wake. */
  earliest(): number | null {
    let earliest: number | null = null;
    for (const time of this.#times.values()) earliest = Math.min(earliest ?? time, time);
    return earliest;
  }

  /** None goes off any more, not even one that is set later. */
  stop(): void {
    this.#isStopped = true;
    for (const stop of this.#times.keys()) stop();
    this.#times.clear();
  }
}

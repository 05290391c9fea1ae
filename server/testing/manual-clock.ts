import type { Clock } from "../engine/base/clock.js";

interface Timer {
  readonly time: number;
  readonly onDue: () => void;
}

/** A clock that stands still until it is moved. */
export class ManualClock implements Clock {
  #now: number;
  readonly #timers = new Set<Timer>();
  #overdue = 0;

  constructor(now: number) {
    this.#now = now;
  }

  /** Whether a timer that was set for a time already past has yet to fire. */
  get hasOverdueTimers(): boolean {
    return this.#overdue > 0;
  }

  now(): number {
    return this.#now;
  }

  at(time: number, onDue: () => void): () => void {
    const timer = { time, onDue };
    this.#timers.add(timer);
    if (time <= this.#now) {
      this.#overdue++;
      setImmediate(() => {
        this.#overdue--;
        if (this.#timers.delete(timer)) onDue();
      });
    }
    return () => this.#timers.delete(timer);
  }

  /** Moves to the next timer and fires it, or to `limit` if there is none before. Returns whether any fired. */
  stepTowards(limit: number): boolean {
    let next = limit;
    for (const { time } of this.#timers) next = Math.min(next, time);
    this.#now = Math.max(this.#now, next);
    const due = [...this.#timers].filter(({ time }) => time <= this.#now);
    for (const timer of due) if (this.#timers.delete(timer)) timer.onDue();
    return due.length > 0;
  }
}

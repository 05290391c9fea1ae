import type { Clock } from "../base/clock.js";

interface Alarm {
  readonly time: number;
  onDue(): void;
  /** Absent while it is not set on the clock. */
  stop?: () => void;
}

/** The timers of a run that are set again from the journal when it is restored. */
export class Alarms {
  readonly #clock: Clock;
  readonly #alarms = new Set<Alarm>();
  #isStopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  set(time: number, onDue: () => void): () => void {
    const alarm: Alarm = { time, onDue, stop: undefined };
    this.#alarms.add(alarm);
    if (!this.#isStopped) this.#start(alarm);
    return () => {
      this.#alarms.delete(alarm);
      alarm.stop?.();
    };
  }

  #start(alarm: Alarm): void {
    alarm.stop = this.#clock.at(alarm.time, () => {
      this.#alarms.delete(alarm);
      alarm.onDue();
    });
  }

  /** When a parked execution must wake. */
  earliest(): number | null {
    let earliest: number | null = null;
    for (const { time } of this.#alarms) earliest = Math.min(earliest ?? time, time);
    return earliest;
  }

  /** None goes off until `restart`, not even one that is set later. */
  stop(): void {
    this.#isStopped = true;
    for (const alarm of this.#alarms) {
      alarm.stop?.();
      alarm.stop = undefined;
    }
  }

  restart(): void {
    this.#isStopped = false;
    for (const alarm of this.#alarms) this.#start(alarm);
  }
}

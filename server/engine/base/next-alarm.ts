import type { Clock } from "./clock.js";

/** One timer, set for the earliest of the times that it is told of. */
export class NextAlarm {
  readonly #clock: Clock;
  readonly #onDue: () => void;
  #time = Number.POSITIVE_INFINITY;
  #stop: (() => void) | undefined;

  constructor(clock: Clock, onDue: () => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  setBy(time: number): void {
    if (time >= this.#time) return;
    this.cancel();
    this.#time = time;
    this.#stop = this.#clock.at(time, () => {
      this.cancel();
      this.#onDue();
    });
  }

  cancel(): void {
    this.#stop?.();
    this.#stop = undefined;
    this.#time = Number.POSITIVE_INFINITY;
  }
}

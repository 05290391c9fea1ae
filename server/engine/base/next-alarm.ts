import type { Clock } from "./clock.js";

/** One timer, set for the earliest of the times that it is told of. */
export class NextAlarm {
  readonly #clock: Clock;
  readonly #onDue: () => void;
  #timer: { readonly time: number; cancel(): void } | undefined;

  constructor(clock: Clock, onDue: () => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  setBy(time: number): void {
    if (time >= (this.#timer?.time ?? Number.POSITIVE_INFINITY)) return;
    this.cancel();
    const cancel = this.#clock.at(time, () => {
      this.#timer = undefined;
      this.#onDue();
    });
    this.#timer = { time, cancel };
  }

  cancel(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }
}

import type { DeliveryProgress } from "../journal/delivery-state.js";
import type { Delivery } from "./delivery.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "./suspension.js";

/** Waits for a time: a sleep, the interval of a loop, or the backoff before a retry. */
export class TimerSuspension implements Suspension<"timer"> {
  readonly #runner: SuspendingNode;
  readonly #cancels = new Set<() => void>();

  constructor(runner: SuspendingNode) {
    this.#runner = runner;
  }

  begin(delivery: Delivery, progress: DeliveryProgress, request: RequestOf<"timer">): void {
    this.#runner.save(delivery, { ...progress, phase: request });
    this.watch(delivery, request);
  }

  watch(delivery: Delivery, { until, backoff }: PhaseOf<"timer">): void {
    const cancel = this.#runner.alarm(until, () => {
      this.#cancels.delete(cancel);
      this.#runner.endSuspension(delivery, backoff ? undefined : { kind: "time" }, delivery.state.lastChild);
    });
    this.#cancels.add(cancel);
  }

  close(): void {
    for (const cancel of this.#cancels) cancel();
  }
}

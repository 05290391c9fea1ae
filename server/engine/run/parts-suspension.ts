import type { PartMaker, State, SuspendResult } from "../../nodes/behaviour.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import { readNoteAt } from "../journal/read-rows.js";
import type { Delivery } from "./delivery.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "./suspension.js";

const PART_KEY = "part";

/**
 * Stores a value that is too large for one commit in parts, and then gives them to the handler one at a time. The
 * delivery is saved only after the last part, so a crash before that makes the handler start over.
 */
export class PartsSuspension implements Suspension<"parts"> {
  isWorking = false;
  readonly #runner: SuspendingNode;

  constructor(runner: SuspendingNode) {
    this.#runner = runner;
  }

  begin(delivery: Delivery, progress: DeliveryProgress, { parts }: RequestOf<"parts">): void {
    const runner = this.#runner;
    const goOn = (positions: readonly number[], refusal?: SuspendResult): void => {
      const phase = { kind: "parts" as const, positions };
      runner.save(delivery, { ...progress, phase });
      if (refusal) this.#end(delivery, refusal);
      else this.watch(delivery, phase);
    };
    if ("next" in parts) this.#store(parts, goOn);
    else goOn(parts);
  }

  #store(parts: PartMaker, onEnd: (positions: readonly number[], refusal?: SuspendResult) => void): void {
    const runner = this.#runner;
    const positions: number[] = [];
    const storeNext = (): void => runner.unlessHalted(storePart);
    const storePart = (): void => {
      const { done, value } = parts.next();
      if (done) {
        onEnd(positions, value);
        return;
      }
      if (value !== undefined) positions.push(runner.storeValue(PART_KEY, value));
      // One part is made while the one before it is being written.
      runner.run.commits.onceDurable(positions.at(-2) ?? 0, () => runner.later(storeNext));
    };
    this.isWorking = true;
    runner.later(storeNext);
  }

  #end(delivery: Delivery, answer: SuspendResult): void {
    this.isWorking = false;
    this.#runner.endSuspension(delivery, answer);
  }

  watch(delivery: Delivery, { positions: [position = 0, ...rest] }: PhaseOf<"parts">): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const read = (): Promise<unknown> => readNoteAt(run.host.reads, run.id, node.index, position);
    this.isWorking = true;
    run.commits.onceDurable(Math.max(position, delivery.recordedAt), () =>
      runner.fetch(read, (part) => this.#end(delivery, { kind: "part", part: part as State, rest })),
    );
  }

  close(): void {}
}

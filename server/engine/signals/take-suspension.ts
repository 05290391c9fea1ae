import type { TakenSignal } from "../../../sdk/builder/context.js";
import { takeTreeSignals } from "../../store/tree-signals.js";
import type { Services } from "../base/services.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import type { Delivery } from "../run/delivery.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "../run/suspension.js";
import { parseLate } from "./signal-data.js";

type Deps = Pick<Services, "db">;

/** For `takeSignals`. The signals are marked with the delivery's key, so one that runs again after a crash gets the same. */
export class TakeSuspension implements Suspension<"signals"> {
  readonly isWorking = true;
  readonly #deps: Deps;
  readonly #runner: SuspendingNode;

  constructor(deps: Deps, runner: SuspendingNode) {
    this.#deps = deps;
    this.#runner = runner;
  }

  begin(delivery: Delivery, progress: DeliveryProgress, request: RequestOf<"signals">): void {
    this.#runner.save(delivery, { ...progress, phase: request });
    this.watch(delivery, request);
  }

  watch(delivery: Delivery, { name, key }: PhaseOf<"signals">): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const give = (taken: readonly (TakenSignal | undefined)[]): void => {
      for (const _ of taken.filter((signal) => !signal)) {
        runner.record({ type: "SignalExpired", name });
        run.host.telemetry.signalExpired(run.record, node.id, name);
      }
      runner.endSuspension(delivery, {
        kind: "signals",
        signals: taken.filter((signal) => signal !== undefined),
      });
    };
    // Until its message is on disk, a later run may give the key to another.
    run.commits.onceDurable(delivery.recordedAt, () =>
      runner.unlessHalted(() => runner.fetch(() => this.#take(name, key), give)),
    );
  }

  close(): void {}

  /** Undefined stands for one that the schema refuses. */
  async #take(name: string, key: string): Promise<(TakenSignal | undefined)[]> {
    const { id, workflow, host } = this.#runner.run;
    const schema = workflow.code?.signalSchemas.get(name);
    const contents = await takeTreeSignals(this.#deps.db, { id, name, key });
    const parsed = await Promise.all(
      contents.map((content) => parseLate(schema, content, host.settings.maxMessageBytes)),
    );
    return parsed.map((signal) => signal && { data: signal.data, decision: signal.decision, by: signal.by });
  }
}

import { MillraceError } from "../../../sdk/model/errors.js";
import { type Payload, textOf } from "../../payloads/payload.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { asRefusal } from "../base/errors.js";
import type { Services } from "../base/services.js";
import { withoutValues } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import { requireCurrent } from "../catalog/workflows.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import { countReceived } from "../journal/head.js";
import type { Delivery } from "../run/delivery.js";
import type { RunRecord } from "../run/run-host.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "../run/suspension.js";
import { checkedExecution } from "./new-execution.js";

interface Deps extends Pick<Services, "clock" | "newId" | "settings"> {
  readonly catalog: Catalog;
}

const INHERITED = [
  "key",
  "keyId",
  "tags",
  "priority",
  "metadata",
  "startedBy",
  "tokenSubject",
  "traceContext",
  "parentId",
  "rootId",
  "depth",
  "isDetached",
  "ancestorIds",
] as const;

async function prepareSuccessor(deps: Deps, last: RunRecord, input: Payload): Promise<NewExecution> {
  const execution = await checkedExecution(deps, await requireCurrent(deps, last), textOf(input));
  return {
    ...execution,
    ...Object.fromEntries(INHERITED.map((field) => [field, last[field]])),
    firstId: last.firstId ?? last.id,
    awaits: "handover",
    awaitedId: last.id,
  };
}

/** For `continueAsNew`: waits for all other nodes to end, and prepares the execution that is to continue this one. */
export class SuccessorSuspension implements Suspension<"successor"> {
  readonly #deps: Deps;
  readonly #runner: SuspendingNode;
  #waiting: { readonly delivery: Delivery; readonly input: Payload } | undefined;

  constructor(deps: Deps, runner: SuspendingNode) {
    this.#deps = deps;
    this.#runner = runner;
  }

  begin(delivery: Delivery, progress: DeliveryProgress, request: RequestOf<"successor">): void {
    this.#runner.save(delivery, { ...progress, phase: request });
    this.watch(delivery, request);
  }

  watch(delivery: Delivery, { input }: PhaseOf<"successor">): void {
    this.#waiting = { delivery, input };
  }

  check(): boolean {
    const runner = this.#runner;
    const { run } = runner;
    const { plan, continuingNodes } = run.workflow;
    if (!this.#waiting || runner.isHalted) return false;
    if (plan.nodes.some((node) => !run.headOf(node).end && !continuingNodes.includes(node))) return false;
    const { delivery, input } = this.#waiting;
    const answer = (refusal?: string): void => runner.endSuspension(delivery, { kind: "successor", refusal });
    this.#waiting = undefined;

    const heads = plan.nodes.map((node) => ({ position: 0, head: run.headOf(node) }));
    const count = continuingNodes.reduce((sum, node) => sum + countReceived(node, heads), 0);
    if (count > 1) {
      answer(`${count} messages have asked for that, and only one may.`);
      return true;
    }
    const prepare = (): Promise<NewExecution | MillraceError> =>
      prepareSuccessor(this.#deps, run.record, input).catch(asRefusal);
    runner.fetch(prepare, (prepared) => {
      if (prepared instanceof MillraceError) return answer(withoutValues(prepared).message);
      run.continueAs(prepared);
      answer();
    });
    return false;
  }

  close(): void {}
}

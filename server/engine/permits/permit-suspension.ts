import Denque from "denque";
import type { LimitRule } from "../../../sdk/format/shared-limits.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import type { Delivery, Permit } from "../run/delivery.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "../run/suspension.js";
import type { Limiter } from "./limiter.js";
import { type LocalKey, PermitRequest } from "./local-key.js";

interface Deps extends Pick<Services, "newId"> {
  readonly catalog: Catalog;
  readonly limiter: Limiter;
}

/** A node's deliveries under one key. Only as many ask as the node can run at once, so that none keeps a permit unused for long. */
interface Line {
  /** How many have a request or a permit. */
  active: number;
  next?: Denque<Delivery>;
}

/** Waits for a permit of a shared limit. A delivery that gets one within a round is not saved as suspended. */
export class PermitSuspension implements Suspension<"permit"> {
  readonly #deps: Deps;
  readonly #runner: SuspendingNode;
  readonly #lines = new Map<string, Line>();
  readonly #asking = new Map<Delivery, { readonly local: LocalKey; readonly request: PermitRequest }>();
  /** Those of them that are not suspended, since no round has answered them yet. */
  readonly #unanswered = new Set<Delivery>();
  /** Those that have a permit, and whose attempt has yet to begin. */
  readonly #permitted = new Set<Delivery>();
  /** The keys whose lines have deliveries that could ask. */
  readonly #movable = new Set<string>();
  #inboxCount: number;

  constructor(deps: Deps, runner: SuspendingNode) {
    this.#deps = deps;
    this.#runner = runner;
    this.#inboxCount = runner.run.inbox.readCount;
  }

  /** An execution without functions never moves, so it takes the rule of its revision's current graph. */
  get #rule(): LimitRule {
    const { handler, run } = this.#runner;
    const { functions, definitionId } = run.workflow;
    const own = handler.limit?.rule as LimitRule;
    const current = functions.size > 0 ? undefined : this.#deps.catalog.stored.targetOf(definitionId);
    return current?.limitRules?.find(({ name }) => name === own.name) ?? own;
  }

  get isWorking(): boolean {
    return this.#unanswered.size > 0;
  }

  begin(delivery: Delivery, _: DeliveryProgress, { key }: RequestOf<"permit">): void {
    const line = this.#lineOf(key);
    if (line.active >= this.#runner.handler.concurrency || line.next?.length) {
      this.#suspend(delivery, key, undefined);
      this.#queue(delivery, key);
      return;
    }
    line.active++;
    const spare = this.#deps.limiter.keyFor(this.#rule.name, key).takeSpare(this.#rule);
    if (spare) this.#give(delivery, key, spare);
    else this.#ask(delivery, key, this.#deps.newId(), false);
  }

  watch(delivery: Delivery, { key, place }: PhaseOf<"permit">): void {
    // A move may have taken the limit away.
    if (!this.#runner.handler.limit) this.#runner.endSuspension(delivery);
    else if (place === undefined) this.#queue(delivery, key);
    else {
      this.#lineOf(key).active++;
      this.#ask(delivery, key, place, true);
    }
  }

  check(): boolean {
    const runner = this.#runner;
    if (runner.isHalted) this.#returnPermits();
    else for (const key of this.#movable) this.#moveUp(key);
    // A round has woken the execution, and may have taken its requests out of the queue.
    if (this.#inboxCount !== runner.run.inbox.readCount)
      for (const { local, request } of this.#asking.values())
        if (!request.permit) local.ask(request, this.#rule);
    this.#inboxCount = runner.run.inbox.readCount;
    return false;
  }

  close(): void {
    this.leave(false);
  }

  leave(goesOn: boolean): void {
    for (const [{ state }, { local, request }] of this.#asking) {
      request.permit?.end(0);
      local.withdraw(request, goesOn && state.phase.kind === "permit");
    }
    this.#asking.clear();
    this.#returnPermits();
  }

  #returnPermits(): void {
    for (const delivery of this.#permitted) {
      delivery.permit?.end(0);
      delivery.permit = undefined;
    }
  }

  #lineOf(key: string): Line {
    const line = this.#lines.get(key) ?? { active: 0 };
    this.#lines.set(key, line);
    return line;
  }

  #queue(delivery: Delivery, key: string): void {
    const line = this.#lineOf(key);
    line.next ??= new Denque();
    line.next.push(delivery);
    this.#movable.add(key);
  }

  #moveUp(key: string): void {
    const line = this.#lineOf(key);
    this.#movable.delete(key);
    while (line.next?.length && line.active < this.#runner.handler.concurrency) {
      const [delivery, place] = [line.next.shift() as Delivery, this.#deps.newId()];
      line.active++;
      this.#suspend(delivery, key, place);
      this.#ask(delivery, key, place, false);
    }
  }

  #suspend(delivery: Delivery, key: string, place: string | undefined): void {
    this.#runner.suspend(delivery, { ...delivery.state, phase: { kind: "permit", key, place } });
  }

  #ask(delivery: Delivery, key: string, place: string, isStored: boolean): void {
    const runner = this.#runner;
    const { id: executionId, priority } = runner.run.record;
    const local = this.#deps.limiter.keyFor(this.#rule.name, key);
    const onAnswer = (): void => {
      if (this.#asking.get(delivery)?.request !== request) return;
      const isSuspended = !this.#unanswered.delete(delivery);
      if (request.permit) {
        this.#asking.delete(delivery);
        this.#give(delivery, key, request.permit);
        if (isSuspended) runner.endSuspension(delivery);
        else runner.callAgain(delivery);
      } else if (!isSuspended) this.#suspend(delivery, key, place);
    };
    const row = { executionId, id: place, limitId: local.id, priority, nodeId: runner.node.id };
    const request = new PermitRequest(row, isStored, (answer) => runner.fetch(() => answer, onAnswer));
    if (delivery.state.phase.kind !== "permit") this.#unanswered.add(delivery);
    this.#asking.set(delivery, { local, request });
    local.ask(request, this.#rule);
  }

  #give(delivery: Delivery, key: string, permit: Permit): void {
    this.#permitted.add(delivery);
    delivery.permit = {
      begin: () => {
        this.#permitted.delete(delivery);
        permit.begin();
      },
      end: (holdMs) => {
        const line = this.#lineOf(key);
        this.#permitted.delete(delivery);
        permit.end(holdMs);
        line.active--;
        if (line.next?.length) this.#movable.add(key);
        else if (line.active === 0) this.#lines.delete(key);
      },
    };
  }
}

import type { StepContext } from "millrace";
import { configOf, type Draft, type Instrument, typeOf } from "./draft.js";

/** One side effect: the attempts under one idempotency key, or the answer to one wait. */
export interface Effect {
  readonly nodeId: string;
  /** Absent for an early signal, which answers whichever message comes first. */
  readonly messageId?: string;
  readonly payload?: unknown;
  state: "RETRYING" | "FAILED" | "DONE";
  /** Its node has since been removed, or has begun again. */
  isRetired?: boolean;
}

/** The side effects of an execution and its successors, and each misuse of a key. */
export class Ledger {
  readonly misuses: string[] = [];
  /** How many attempts there have been. */
  attempts = 0;
  readonly #effects = new Map<string, Effect>();
  readonly #seen = new Set<string>();

  of(nodeId: string): Effect[] {
    return [...this.#effects.values()].filter((effect) => effect.nodeId === nodeId && !effect.isRetired);
  }

  retire(isRetired: (effect: Effect) => boolean, keys: Iterable<string>): void {
    for (const key of keys) {
      const effect = this.#effects.get(key) as Effect;
      effect.isRetired ||= isRetired(effect);
    }
  }

  keys(): string[] {
    return [...this.#effects.keys()];
  }

  record(key: string, effect: Effect): Effect {
    const earlier = this.#effects.get(key);
    const isSameWork = ({ nodeId, messageId, payload, isRetired }: Effect) =>
      !isRetired && nodeId === effect.nodeId && messageId === effect.messageId && payload === effect.payload;
    if (earlier && !isSameWork(earlier))
      this.misuses.push(`${effect.nodeId} reused a key of ${earlier.nodeId}`);
    else if (earlier?.state === "DONE") this.misuses.push(`${effect.nodeId} ran again for ${effect.payload}`);
    this.#effects.set(key, effect);
    return effect;
  }

  instrument(draft: Draft): Instrument {
    return (nodeId, run) => (payload, context: StepContext) => {
      const { idempotencyKey, messageId, attempt, executionId } = context;
      const name = `attempt ${attempt} of ${idempotencyKey} in ${executionId}`;
      // A loop counts attempts anew in each iteration.
      if (typeOf(draft, nodeId) === "STEP" && this.#seen.has(name))
        this.misuses.push(`${nodeId} repeated ${name}`);
      this.#seen.add(name);
      this.attempts++;
      const isLast = attempt >= (configOf(draft, nodeId).engine.retry?.maxAttempts ?? 1);
      const effect = this.record(idempotencyKey, {
        nodeId,
        messageId,
        payload,
        state: isLast ? "FAILED" : "RETRYING",
      });
      const result = run(payload, context as never);
      effect.state = "DONE";
      return result;
    };
  }
}

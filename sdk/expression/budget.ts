import { EvaluationError } from "./errors.js";
import type { Json, JsonObject } from "./json.js";

/** A step is about the cost of one operator, so the limit is about a second's work. */
const MAX_STEPS = 20_000_000;
const STEPS_PER_MS = 10_000;
const CHARACTERS_PER_STEP = 8;

/**
 * The work left to one evaluation. Nested projections multiply, so without it a short expression could hold
 * the event loop for hours.
 */
export class Budget {
  #left: number = MAX_STEPS;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) {
      throw new EvaluationError(
        `The expression needs more than the limit of ${MAX_STEPS.toLocaleString("en-US")} units of work for this message; do this work in a STEP`,
      );
    }
  }

  spendOnText(length: number): void {
    this.spend(1 + length / CHARACTERS_PER_STEP);
  }

  /** Counts the cost of writing a value out. A part that occurs several times counts each time. */
  spendOnValue(value: Json): void {
    this.spendOnText(typeof value === "string" ? value.length : 0);
    if (typeof value !== "object" || value === null) return;
    if (Array.isArray(value)) {
      for (const item of value) this.spendOnValue(item);
      return;
    }
    for (const key of this.keysOf(value as JsonObject)) {
      this.spendOnText(key.length);
      this.spendOnValue((value as JsonObject)[key] as Json);
    }
  }

  /** For work whose cost cannot be counted. The cap limits what is counted if the process was suspended. */
  spendOnTime<Result>(mostSteps: number, work: () => Result): Result {
    const started = performance.now();
    const result = work();
    this.spend(Math.min(mostSteps, (performance.now() - started) * STEPS_PER_MS));
    return result;
  }

  keysOf(map: JsonObject): string[] {
    const keys = Object.keys(map);
    // A large map is a hash table, whose keys must be sorted into their order.
    this.spend(keys.length * Math.max(1, Math.log2(keys.length) / 2));
    return keys;
  }
}

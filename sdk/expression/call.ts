import type { Budget } from "./budget.js";
import { EvaluationError } from "./errors.js";
import type { Json } from "./json.js";
import type { PatternSite } from "./pattern.js";
import { areEqual, kindOf } from "./values.js";

/** One call of a method, which checks each argument as it is read. */
export class Call {
  constructor(
    /** The source of the call, for errors. */
    readonly source: string,
    readonly args: readonly Json[],
    readonly budget: Budget,
    readonly patterns: PatternSite,
  ) {}

  value(index: number): Json {
    return this.args[index] ?? null;
  }

  text(index: number): string {
    const value = this.value(index);
    if (typeof value !== "string") throw this.failure(`needs text, not ${kindOf(value)}`);
    this.budget.spendOnText(value.length);
    return value;
  }

  number(index: number, fallback?: number): number {
    const value = index < this.args.length ? this.value(index) : (fallback ?? null);
    if (typeof value !== "number") throw this.failure(`needs a number, not ${kindOf(value)}`);
    return value;
  }

  position(index: number, least: number, most: number, fallback?: number): number {
    const value = this.number(index, fallback);
    if (!Number.isInteger(value) || value < least || value > most)
      throw this.failure(`needs a whole number within range as argument ${index + 1}`);
    return value;
  }

  /** The text to look for in `text`. A search may compare all of it at every position. */
  needle(text: string): string {
    const needle = this.text(0);
    this.budget.spendOnText((text.length * needle.length) / 16);
    return needle;
  }

  isFirstArgument = (value: Json): boolean => areEqual(value, this.value(0), this.budget);

  failure(problem: string): EvaluationError {
    return new EvaluationError(`${this.source} ${problem}`);
  }
}

import { RE2JS } from "re2js";
import { Budget } from "./budget.js";
import { EvaluationError, ExpressionSyntaxError } from "./errors.js";
import type { Syntax } from "./syntax.js";

const MAX_PATTERN_LENGTH = 1_000;
const MAX_INSTRUCTIONS = 10_000;
const MOST_COMPILE_STEPS_PER_CHARACTER = 10_000;
const INSTRUCTIONS_PER_STEP = 4;

/** One place in an expression that takes a regular expression. It keeps the last one that it compiled. */
export class PatternSite {
  #last: RE2JS | undefined;

  /** Compiles a pattern that is written out, so that its faults are told before any message comes. */
  prepare(pattern: Syntax): void {
    if (pattern.kind !== "literal" || typeof pattern.value !== "string") return;
    try {
      this.#compiled(pattern.value, new Budget());
    } catch (error) {
      throw new ExpressionSyntaxError((error as Error).message, pattern.start);
    }
  }

  matches(text: string, source: string, budget: Budget): boolean {
    const pattern = this.#compiled(source, budget);
    budget.spend(searchCost(pattern, text.length));
    return pattern.matches(text);
  }

  /** As Java's `String.split`. */
  split(text: string, source: string, budget: Budget): string[] {
    const pattern = this.#compiled(source, budget);
    const onePass = searchCost(pattern, text.length);
    budget.spend(onePass);
    const matcher = pattern.matcher(text);
    const parts: string[] = [];
    let from = 0;
    // Each search is linear, but may read on to the end of the text before it settles on an early match.
    while (budget.spendOnTime(onePass, () => matcher.find())) {
      if (matcher.end() > 0) parts.push(text.slice(from, matcher.start()));
      from = matcher.end();
    }
    if (from === 0) return [text];
    parts.push(text.slice(from));
    return parts.slice(0, parts.findLastIndex((part) => part !== "") + 1);
  }

  #compiled(source: string, budget: Budget): RE2JS {
    if (this.#last?.pattern() !== source) {
      this.#last = budget.spendOnTime(source.length * MOST_COMPILE_STEPS_PER_CHARACTER, () =>
        compile(source),
      );
    }
    return this.#last;
  }
}

function searchCost(pattern: RE2JS, length: number): number {
  return 10 + (pattern.programSize() * length) / INSTRUCTIONS_PER_STEP;
}

function compile(source: string): RE2JS {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new EvaluationError(`the pattern is longer than the limit of ${MAX_PATTERN_LENGTH} characters`);
  }
  let pattern: RE2JS;
  try {
    pattern = RE2JS.compile(source);
  } catch (cause) {
    throw new EvaluationError(`the pattern is not valid (${(cause as Error).message})`, { cause });
  }
  if (pattern.programSize() > MAX_INSTRUCTIONS) {
    throw new EvaluationError(`the pattern repeats more than the limit of ${MAX_INSTRUCTIONS} parts`);
  }
  return pattern;
}

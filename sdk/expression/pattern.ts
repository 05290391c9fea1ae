import { RE2JS, RE2JSSyntaxException } from "re2js";
import type { Budget } from "./budget.js";
import { countParts, TooManyPartsError } from "./compiled-parts.js";
import { EvaluationError, ExpressionSyntaxError } from "./errors.js";
import type { Syntax } from "./syntax.js";

const MAX_PATTERN_LENGTH = 1_000;
const MAX_INSTRUCTIONS = 10_000;
const MOST_COMPILE_STEPS_PER_CHARACTER = 10_000;
const INSTRUCTIONS_PER_STEP = 4;
/** A Unicode class, or a range that ends beyond ASCII. Each is slow to compile, and large wherever it is repeated. */
const WIDE_CLASS = /\\[pP]|-(?:\\x\{|[^\p{ASCII}])/gu;
const PARTS_PER_WIDE_CLASS = 500;
const PARTS_PER_WIDE_INSTRUCTION = 10;

/** One place in an expression that takes a regular expression. It keeps the last one that it compiled. */
export class PatternSite {
  #last: RE2JS | undefined;

  /** Compiles a pattern that is written out, so that validation reports its errors. */
  prepare(pattern: Syntax): void {
    if (pattern.kind !== "literal" || typeof pattern.value !== "string") return;
    try {
      this.#last = compile(pattern.value);
    } catch (error) {
      if (error instanceof TooManyPartsError) throw error;
      const { message } = error as Error;
      const problem = error instanceof EvaluationError ? message : `the pattern is not valid (${message})`;
      throw new ExpressionSyntaxError(problem, pattern.start);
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
        compileFromData(source),
      );
    }
    return this.#last;
  }
}

function searchCost(pattern: RE2JS, length: number): number {
  return 10 + (pattern.programSize() * length) / INSTRUCTIONS_PER_STEP;
}

/** RE2's own error quotes the pattern, which here comes from a message. */
function compileFromData(source: string): RE2JS {
  try {
    return compile(source);
  } catch (error) {
    if (error instanceof EvaluationError) throw error;
    const reason = error instanceof RE2JSSyntaxException ? ` (${error.getDescription()})` : "";
    throw new EvaluationError(`the pattern is not valid${reason}`);
  }
}

function compile(source: string): RE2JS {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new EvaluationError(`the pattern is longer than the limit of ${MAX_PATTERN_LENGTH} characters`);
  }
  const wideClasses = source.match(WIDE_CLASS)?.length ?? 0;
  countParts(wideClasses * PARTS_PER_WIDE_CLASS);
  const pattern = RE2JS.compile(source);
  countParts(pattern.programSize() * (wideClasses > 0 ? PARTS_PER_WIDE_INSTRUCTION : 1));
  if (pattern.programSize() > MAX_INSTRUCTIONS) {
    throw new EvaluationError(`the pattern repeats more than the limit of ${MAX_INSTRUCTIONS} parts`);
  }
  return pattern;
}

import type { Budget } from "./budget.js";
import { EvaluationError } from "./errors.js";
import type { Json } from "./json.js";
import { PatternSite } from "./pattern.js";
import type { Arithmetic, Operation } from "./syntax.js";
import { areEqual, digitsOf, isWrittenInFull, javaText, kindOf } from "./values.js";

type Combine = (left: Json, right: Json, budget: Budget) => Json;

const ARITHMETIC: Readonly<Record<Arithmetic, (left: number, right: number) => number>> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
  "^": (left, right) => left ** right,
};

const EXACT_ARITHMETIC: Readonly<Partial<Record<Arithmetic, (left: bigint, right: bigint) => bigint>>> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "^": (left, right) => left ** right,
};

const ORDERINGS = {
  "<": (left, right) => left < right,
  "<=": (left, right) => left <= right,
  ">": (left, right) => left > right,
  ">=": (left, right) => left >= right,
} satisfies Record<string, (left: string | number, right: string | number) => boolean>;

export function truthOf(value: Json, neededBy: string): boolean {
  if (typeof value === "boolean") return value;
  throw new EvaluationError(`${neededBy} needs true or false, not ${kindOf(value)}`);
}

export function signed(operator: "+" | "-", value: Json): number {
  if (typeof value !== "number") throw new EvaluationError(`Cannot apply '${operator}' to ${kindOf(value)}`);
  return operator === "-" ? 0 - value : value;
}

/** For the operators that always need both sides, which is all but `&&` and `||`. */
export function combinerOf({ operator, operand, text }: Operation): Combine {
  const mismatch = (left: Json, right: Json): EvaluationError =>
    new EvaluationError(`Cannot apply '${operator}' to ${kindOf(left)} and ${kindOf(right)}, in ${text}`);

  if (operator === "==") return areEqual;
  if (operator === "!=") return (left, right, budget) => !areEqual(left, right, budget);
  if (operator === "matches") {
    const site = new PatternSite();
    site.prepare(operand);
    return (left, right, budget) => {
      if (typeof left !== "string" || typeof right !== "string") throw mismatch(left, right);
      return site.matches(left, right, budget);
    };
  }
  if (operator in ORDERINGS) {
    const holds = ORDERINGS[operator as keyof typeof ORDERINGS];
    return (left, right, budget) => {
      if (typeof left === "number" && typeof right === "number") return holds(left, right);
      if (typeof left !== "string" || typeof right !== "string") throw mismatch(left, right);
      budget.spendOnText(left.length);
      return holds(left, right);
    };
  }
  const calculate = ARITHMETIC[operator as Arithmetic];
  return (left, right, budget) => {
    if (operator === "+" && (typeof left === "string" || typeof right === "string")) {
      return javaText(left, budget) + javaText(right, budget);
    }
    if (typeof left !== "number" || typeof right !== "number") throw mismatch(left, right);
    const result = calculate(left, right);
    if (Math.abs(result) <= Number.MAX_SAFE_INTEGER) return result;
    if (!Number.isFinite(result)) {
      throw new EvaluationError(
        right === 0 ? `Division by zero, in ${text}` : `${text} is not a finite number`,
      );
    }
    if (!isRounded(operator as Arithmetic, left, right, result)) return result;
    throw new EvaluationError(`${text} is a whole number past 2^53, and would be rounded`);
  };
}

function isRounded(operator: Arithmetic, left: number, right: number, result: number): boolean {
  const calculate = EXACT_ARITHMETIC[operator];
  if (!calculate || ![left, right, result].every(isWrittenInFull)) return false;
  return calculate(digitsOf(left), digitsOf(right)) !== digitsOf(result);
}

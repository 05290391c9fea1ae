import { z } from "zod";
import { checkNames } from "../../expression/expression.js";
import {
  compileSimpleTest,
  compileTemplate,
  ExpressionSyntaxError,
  LOOP_VARIABLES,
  namesSecret,
  TIME_VARIABLES,
} from "../../expression/index.js";
import { checkNumbers } from "../../expression/parser.js";
import { looksLikeExpression } from "../../expression/path.js";
import { checkLength, QUOTED_TEXT } from "../../expression/tokens.js";
import type { FunctionReference, Problem } from "../definition.js";
import { formatPath, shorten } from "../problem.js";
import { checkedText, functionReference, json } from "./values.js";

/** Text in the expression language, or a TypeScript function. */
export type Expression = string | FunctionReference;

function faultFinder(compile: (source: string) => unknown): (source: string) => string | undefined {
  return (source) => {
    try {
      compile(source);
      return undefined;
    } catch (error) {
      if (error instanceof ExpressionSyntaxError) return error.message;
      throw error;
    }
  };
}

let isPlanning = false;

/**
 * Runs `read` without the checks that only a new definition must pass, so that a stored one still plans. Zod cannot
 * pass a refinement any context.
 */
export function whilePlanning<Result>(read: () => Result): Result {
  isPlanning = true;
  try {
    return read();
  } finally {
    isPlanning = false;
  }
}

function checkExpression(source: string, variables?: readonly string[]): void {
  if (isPlanning) return;
  checkNames(source, variables);
  checkNumbers(source);
}

function checkPath(path: string, offset: number): void {
  if (!looksLikeExpression(path)) return;
  const problem = `'${shorten(path)}' is not a path such as payload.lines[0].sku, and an expression is not allowed here`;
  throw new ExpressionSyntaxError(problem, offset);
}

/** Matches quoted text too, so that the search skips it. The group is a date or a duration outside quotes. */
const UNQUOTED_TIME = new RegExp(
  String.raw`${QUOTED_TEXT}|(?<![\p{L}\p{M}\p{N}_$.])(\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?|[\d.]+(?:ms|[smhdwy]))`,
  "gu",
);

/** Without quotes, `3d` would be the number 3, as in Java, and `2030-01-01` would be a subtraction. */
function checkTimeExpression(source: string): void {
  if (isPlanning) return;
  checkLength(source);
  for (const { 1: unquoted, index } of source.matchAll(UNQUOTED_TIME)) {
    if (unquoted === undefined) continue;
    const problem = `write '${shorten(unquoted)}' in quotes, or as milliseconds if it is part of a calculation`;
    throw new ExpressionSyntaxError(problem, index);
  }
  checkExpression(source, TIME_VARIABLES);
}

export const expressionFault = faultFinder(checkExpression);
export const simpleTestFault = faultFinder((source) => compileSimpleTest(source, checkPath));
export const templateFault = faultFinder((source) => compileTemplate(source, checkPath));

/** Checks the source texts in a map option. Each comes with the key under which its problems are reported. */
export function* checkSources(
  option: string,
  sources: readonly (readonly [key: string, source: unknown])[],
  faultOf: (source: string) => string | undefined,
): Generator<Problem> {
  for (const [key, source] of sources) {
    const message = typeof source === "string" && faultOf(source);
    if (message) yield { path: formatPath([option, key]), message };
  }
}

export const expression = z.union([checkedText(expressionFault), functionReference]);

const expressionCheckedBy = (check: (source: string) => void): typeof expression =>
  z.union([checkedText(faultFinder(check)), functionReference]);

export const expressionWith = (variables: readonly string[]): typeof expression =>
  expressionCheckedBy((source) => checkExpression(source, variables));

export const loopCondition = expressionWith(LOOP_VARIABLES);
export const computedDuration = expressionCheckedBy(checkTimeExpression).describe(
  "An expression that computes a duration: milliseconds, or text such as '3d'. It can read #now.",
);
export const computedTime = expressionCheckedBy(checkTimeExpression).describe(
  "An expression that computes a time: ISO 8601 text with a time zone, or milliseconds since 1970. It can read #now.",
);

/** For a value whose placeholders are filled into a message. */
export const jsonWithoutSecrets = json.refine(
  (value) => !namesSecret(value),
  "names a secret, which would be stored with the message; only HTTP_REQUEST and PROCESS_EXECUTOR take secrets",
);

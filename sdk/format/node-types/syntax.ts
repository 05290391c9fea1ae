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
import type { FunctionReference, Problem } from "../definition.js";
import { formatPath } from "../problem.js";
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

export const expressionFault = faultFinder(checkExpression);
export const simpleTestFault = faultFinder(compileSimpleTest);
export const templateFault = faultFinder(compileTemplate);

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

export const expressionWith = (variables: readonly string[]): typeof expression =>
  z.union([checkedText(faultFinder((source) => checkExpression(source, variables))), functionReference]);

export const loopCondition = expressionWith(LOOP_VARIABLES);
export const computedDuration = expressionWith(TIME_VARIABLES).describe(
  'Computes a duration from the message: milliseconds, or text such as "3d". It can read #now.',
);
export const computedTime = expressionWith(TIME_VARIABLES).describe(
  "Computes a time from the message: ISO 8601 text with a time zone, or milliseconds since 1970. It can read #now.",
);

/** For a value whose placeholders are filled into a message. */
export const jsonWithoutSecrets = json.refine(
  (value) => !namesSecret(value),
  "names a secret, which would be stored with the message; only HTTP_REQUEST and PROCESS_EXECUTOR take secrets",
);

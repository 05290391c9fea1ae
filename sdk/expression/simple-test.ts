import { Budget } from "./budget.js";
import { ExpressionSyntaxError } from "./errors.js";
import { compileMessagePath, type PathCheck } from "./path.js";
import { PatternSite } from "./pattern.js";
import type { Subject } from "./subject.js";
import { checkLength, QUOTED_TEXT, unquote } from "./tokens.js";
import { asText } from "./values.js";

/** Compiles FILTER's `SIMPLE` form: `path == 'text'`, `path exists` or `path matches 'regex'`. */
export function compileSimpleTest(source: string, checkPath?: PathCheck): (message: Subject) => boolean {
  checkLength(source);
  let offset = 0;
  const take = (form: string, expected: string): string => {
    offset = source.length - source.slice(offset).trimStart().length;
    const [found] = new RegExp(`^(?:${form})`).exec(source.slice(offset)) ?? [];
    if (found === undefined) throw new ExpressionSyntaxError(`expected ${expected}`, offset);
    offset += found.length;
    return found;
  };

  const path = take(String.raw`(?:payload|metadata)\.[^\s=!<>]+`, "a path under payload. or metadata.");
  checkPath?.(path, offset - path.length);
  const operator = take("==|exists|matches", "'==', 'exists' or 'matches'");
  const quoted = operator === "exists" ? "''" : take(QUOTED_TEXT, "text in quotes");
  const start = offset - quoted.length;
  take("$", "the end");

  const read = compileMessagePath(path);
  const operand = unquote(quoted);
  const patterns = new PatternSite();
  if (operator === "matches") patterns.prepare({ kind: "literal", value: operand, start });
  return (message) => {
    const value = read?.(message) ?? null;
    if (value === null || operator === "exists") return value !== null;
    return operator === "=="
      ? asText(value) === operand
      : patterns.matches(asText(value), operand, new Budget());
  };
}

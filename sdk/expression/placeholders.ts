import { Budget } from "./budget.js";
import { EvaluationError } from "./errors.js";
import type { Json } from "./json.js";
import { compileMessagePath, readPath, splitPath } from "./path.js";
import type { Subject } from "./subject.js";
import { asText, isList, isMap, kindOf } from "./values.js";

export interface PlaceholderScope {
  readonly message: Subject;
  /** The execution's input. */
  start(): Json;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Hears of each secret before it is used, so as to keep it out of whatever is recorded. */
  onSecret(secret: string): void;
}

/** Gets text from the message or the input, and what stands before it. A placeholder at the very start is spared. */
type Escape = (text: string, before: string) => string;
type Fill = (scope: PlaceholderScope, budget: Budget) => Json;

const SECRET_PREFIX = "decrypted:";
const VARIABLE_PREFIX = "MILLRACE_VAR_";
/**
 * Anything else between `${` and `}`, such as a shell's variable, is plain text. The lookbehind keeps a run of
 * spaces from being scanned anew from each of them.
 */
const PLACEHOLDER =
  /\$\{\s*((?:payload|metadata|message|start|env)(?:[.[][^{}]*?)?)(?::(int|long|double|bool|string))?(?<!\s)\s*\}/;

export function namesSecret(value: Json): boolean {
  if (typeof value === "string") return value.startsWith(SECRET_PREFIX);
  return typeof value === "object" && value !== null && Object.values(value).some(namesSecret);
}

/** Compiles the placeholders and secrets in every string of `value`. Keys are plain text. */
export function compilePlaceholders(value: Json, escapeText?: Escape): (scope: PlaceholderScope) => Json {
  const compile = (part: Json): Fill => {
    if (typeof part === "string")
      return namesSecret(part) ? compileSecret(part) : compileText(part, escapeText);
    if (isList(part)) {
      const items = part.map(compile);
      return (scope, budget) => items.map((item) => item(scope, budget));
    }
    if (!isMap(part)) return () => part;
    const fields = Object.entries(part).map(([key, field]) => [key, compile(field)] as const);
    return (scope, budget) => Object.fromEntries(fields.map(([key, field]) => [key, field(scope, budget)]));
  };
  const fill = compile(value);
  return (scope) => fill(scope, new Budget());
}

function compileSecret(reference: string): Fill {
  const name = reference.slice(SECRET_PREFIX.length);
  const variable = `MILLRACE_SECRET_${name.toUpperCase().replaceAll(/[^A-Z0-9]/g, "_")}`;
  return (scope) => {
    const secret = scope.env[variable];
    if (secret === undefined) throw new EvaluationError(`The secret "${name}" is missing: set ${variable}`);
    scope.onSecret(secret);
    return secret;
  };
}

function compileText(source: string, escapeText: Escape | undefined): Fill {
  const [head = "", ...pieces] = source.split(PLACEHOLDER);
  const holes: { fill: Fill; trusted: boolean; after: string }[] = [];
  for (let index = 0; index < pieces.length; index += 3) {
    const [path = "", type, after = ""] = pieces.slice(index, index + 3);
    // By its place in the source: an unset variable before it must not put it at the start.
    const trusted = path.startsWith("env.") || (index === 0 && head === "");
    holes.push({ fill: compileHole(path, type), trusted, after });
  }
  const [first] = holes;
  if (first && holes.length === 1 && head === "" && first.after === "") return first.fill;
  return (scope, budget) => {
    let text = head;
    for (const { fill, trusted, after } of holes) {
      const filled = asText(fill(scope, budget));
      text += (escapeText && !trusted ? escapeText(filled, text) : filled) + after;
    }
    return text;
  };
}

function compileHole(path: string, type: string | undefined): Fill {
  const read = compileSource(path);
  return (scope, budget) => {
    const value = read(scope);
    if (value === undefined) return "";
    budget.spendOnValue(value);
    const converted = type === undefined ? value : convert(value, type);
    if (converted !== undefined) return converted;
    throw new EvaluationError(`\${${path}:${type}} cannot convert what it found, which is ${kindOf(value)}`);
  };
}

function compileSource(path: string): (scope: PlaceholderScope) => Json | undefined {
  const [root, ...names] = splitPath(path);
  if (root === "start") return (scope) => readPath(scope.start(), names);
  if (root === "env") {
    const name = names.join(".");
    return (scope) => (name.startsWith(VARIABLE_PREFIX) ? scope.env[name] : undefined);
  }
  const read = compileMessagePath(root === "message" ? names.join(".") : path);
  return (scope) => read?.(scope.message);
}

function convert(value: Json, type: string): Json | undefined {
  if (type === "string") return asText(value);
  if (value === null) return null;
  const text = asText(value).trim().toLowerCase();
  if (type === "bool") return text === "true" || text === "false" ? text === "true" : undefined;
  const number = /^[+-]?[\d.]+(e[+-]?\d+)?$/.test(text) ? Number(text) : Number.NaN;
  if (type === "double") return Number.isFinite(number) ? number : undefined;
  // Past this a whole number would silently lose digits.
  return Number.isSafeInteger(Math.trunc(number)) ? Math.trunc(number) : undefined;
}

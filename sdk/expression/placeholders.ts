import { Budget } from "./budget.js";
import { CONVERSIONS } from "./conversions.js";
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
/** Returns `undefined` for a lone placeholder whose value is missing. */
type Fill = (scope: PlaceholderScope, budget: Budget) => Json | undefined;

interface Rules {
  /** Whether a missing value or null fails the message. */
  readonly required: boolean;
  readonly escapeText?: Escape;
}

/** `${path:type:-fallback}` */
interface Placeholder {
  readonly path: string;
  readonly type: string | undefined;
  readonly fallback: string | undefined;
}

const SECRET_PREFIX = "decrypted:";
const VARIABLE_PREFIX = "MILLRACE_VAR_";
const TYPES = Object.keys(CONVERSIONS).join("|");
/**
 * Anything else between `${` and `}`, such as a shell's variable, is plain text. The lookbehind keeps a run of
 * spaces from being scanned anew from each of them.
 */
const PLACEHOLDER = new RegExp(
  String.raw`\$\{\s*((?:payload|metadata|message|start|env)(?:[.[][^{}]*?|:(?:${TYPES}))?)(?<!\s)\s*\}`,
);
const TYPE_SUFFIX = new RegExp(`:(${TYPES})$`, "i");

export function namesSecret(value: Json): boolean {
  if (typeof value === "string") return value.startsWith(SECRET_PREFIX);
  return typeof value === "object" && value !== null && Object.values(value).some(namesSecret);
}

/** Compiles the placeholders and secrets in every string of `value`. Keys are plain text. */
export function compilePlaceholders(value: Json, escapeText?: Escape): (scope: PlaceholderScope) => Json {
  return compileValue(value, { required: false, escapeText });
}

/** For a command, a path or, with `escapeText`, a URL. Each would name something else if a part were left empty. */
export function compileRequiredPlaceholders(
  value: Json,
  escapeText?: Escape,
): (scope: PlaceholderScope) => Json {
  return compileValue(value, { required: true, escapeText });
}

function compileValue(value: Json, rules: Rules): (scope: PlaceholderScope) => Json {
  const compile = (part: Json): Fill => {
    if (typeof part === "string") return namesSecret(part) ? compileSecret(part) : compileText(part, rules);
    if (isList(part)) {
      const items = part.map(compile);
      return (scope, budget) => items.map((item) => orEmpty(item(scope, budget)));
    }
    if (!isMap(part)) return () => part;
    const fields = Object.entries(part).map(([key, field]) => [key, compile(field)] as const);
    return (scope, budget) =>
      Object.fromEntries(
        fields
          .map(([key, field]) => [key, field(scope, budget)])
          .filter(([, filled]) => filled !== undefined),
      );
  };
  const fill = compile(value);
  return (scope) => orEmpty(fill(scope, new Budget()));
}

function orEmpty(value: Json | undefined): Json {
  return value === undefined ? "" : value;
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

function compileText(source: string, { required, escapeText }: Rules): Fill {
  const [head = "", ...pieces] = source.split(PLACEHOLDER);
  const holes: { path: string; fill: Fill; trusted: boolean; endsSegment: boolean; after: string }[] = [];
  for (let index = 0; index < pieces.length; index += 2) {
    const [inside = "", after = ""] = pieces.slice(index, index + 2);
    const placeholder = parsePlaceholder(inside);
    const { path, fallback } = placeholder;
    // By its place in the source: an empty variable before it must not put it at the start.
    const trusted = path.startsWith("env.") || (index === 0 && head === "");
    const endsSegment = after === "" ? index + 2 === pieces.length : /^[/?#]/.test(after);
    const fill = compileHole(placeholder, required);
    holes.push({ path, fill, trusted, endsSegment: endsSegment && fallback === undefined, after });
  }
  const [first] = holes;
  if (first && holes.length === 1 && head === "" && first.after === "") return first.fill;
  return (scope, budget) => {
    let text = head;
    for (const { path, fill, trusted, endsSegment, after } of holes) {
      const filled = asText(fill(scope, budget));
      if (required && escapeText && filled === "" && endsSegment && /^[^?#]*\/$/.test(text)) {
        throw new EvaluationError(`\${${path}} is empty, which would leave out a segment of the URL's path`);
      }
      text += (escapeText && !trusted ? escapeText(filled, text) : filled) + after;
    }
    return text;
  };
}

function parsePlaceholder(inside: string): Placeholder {
  const [typedPath = "", ...fallback] = inside.split(":-");
  const [path = "", type] = typedPath.split(TYPE_SUFFIX);
  return { path, type: type?.toLowerCase(), fallback: fallback.length > 0 ? fallback.join(":-") : undefined };
}

function compileHole({ path, type, fallback }: Placeholder, required: boolean): Fill {
  const read = compileSource(path);
  const convert = type === undefined ? undefined : CONVERSIONS[type];
  return (scope, budget) => {
    const found = read(scope);
    const value = fallback === undefined ? found : (found ?? fallback);
    if (required && (value === undefined || value === null)) {
      const state = value === null ? "null" : "missing";
      throw new EvaluationError(`\${${path}} is ${state}. If it may be left empty, write \${${path}:-}`);
    }
    if (value === undefined) return undefined;
    budget.spendOnValue(value);
    // An empty default stays empty, whatever the type.
    const converted = !convert || (value !== found && value === "") ? value : convert(value);
    if (converted !== undefined) return converted;
    throw new EvaluationError(`\${${path}:${type}} cannot convert what it found, which is ${kindOf(value)}`);
  };
}

function compileSource(path: string): (scope: PlaceholderScope) => Json | undefined {
  const [root, ...names] = splitPath(path);
  if (root === "start") return (scope) => readPath(scope.start(), names);
  if (root === "env" && names.length > 0) {
    const name = names.join(".");
    return (scope) => {
      if (name.startsWith(VARIABLE_PREFIX)) return scope.env[name];
      throw new EvaluationError(`\${${path}} cannot be read: the name must begin with ${VARIABLE_PREFIX}`);
    };
  }
  const read = compileMessagePath(root === "message" ? names.join(".") : path);
  return (scope) => read?.(scope.message);
}

import { Budget } from "./budget.js";
import { CONVERSIONS } from "./conversions.js";
import { EvaluationError } from "./errors.js";
import type { Json } from "./json.js";
import { compiledOnFirstUse } from "./on-first-use.js";
import { compileMessagePath, readPath, splitPath } from "./path.js";
import {
  DOLLAR,
  type Placeholder,
  parsePlaceholders,
  SECRET_PREFIX,
  VARIABLE_PREFIX,
} from "./placeholder-syntax.js";
import type { Subject } from "./subject.js";
import { asText, isList, isMap, kindOf } from "./values.js";

export interface PlaceholderScope {
  readonly message: Subject;
  /** The execution's input. */
  start(): Json;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Is called with each secret before it is used, so that it can be removed from what is stored. */
  onSecret(secret: string): void;
}

/** Escapes text from the message or the input, given the text so far. It is not called at the very start. */
type Escape = (text: string, before: string) => string;
/** Returns `undefined` only for a field whose whole value is missing. */
type Fill = (scope: PlaceholderScope, budget: Budget) => Json | undefined;

/** What a placeholder without a default accepts. Anything else fails the message. */
type Accepts = "missing" | "null" | "value";
/** Returns the text for a placeholder's value. `before` is the text so far. */
type Write = (value: Json, before: string, isDefault: boolean) => string;
/** Decides how each placeholder inside longer text is written. It is called for them in order. */
type Format = (placeholder: Placeholder, place: Place) => { accepts: Accepts; write: Write };

interface Place {
  /** The source text since the previous placeholder. */
  readonly lead: string;
  readonly isAtStart: boolean;
  readonly isAtEnd: boolean;
}

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

const plainText: Format = () => ({ accepts: "value", write: asText });

export function namesSecret(value: Json): boolean {
  if (typeof value === "string") return value.startsWith(SECRET_PREFIX);
  return typeof value === "object" && value !== null && Object.values(value).some(namesSecret);
}

/**
 * Compiles the placeholders and secrets in every string of `value`. Keys are plain text. A field whose whole value is
 * missing is left out.
 */
export function compilePlaceholders(value: Json): (scope: PlaceholderScope) => Json {
  return compileValue(value, "null", plainText);
}

/** For a value in which not even a lone placeholder may be missing or null, such as a command or a text body. */
export function compileRequiredPlaceholders(
  value: Json,
  escapeText?: Escape,
): (scope: PlaceholderScope) => Json {
  return compileValue(value, "value", escapeText ? escaped(escapeText) : plainText);
}

/** Also fails if a segment of the path would be empty, since the URL would then name something else. */
export function compileUrl(source: string, escapeText: Escape): (scope: PlaceholderScope) => Json {
  return compileValue(source, "value", (placeholder, place) => {
    const { accepts, write } = escaped(escapeText)(placeholder, place);
    const { path, fallback, after } = placeholder;
    if (fallback !== undefined || !(place.isAtEnd || /^[/?#]/.test(after))) return { accepts, write };
    const writeSegment: Write = (value, before, isDefault) => {
      if (value !== "" || !/^[^?#]*\/$/.test(before)) return write(value, before, isDefault);
      throw new EvaluationError(`\${${path}} is empty, which would leave out a segment of the URL's path`);
    };
    return { accepts, write: writeSegment };
  });
}

/** For JSON that is written as text. A value is escaped inside a string, and is one JSON value anywhere else. */
export function compileJsonText(source: string): (scope: PlaceholderScope) => Json {
  let isInString = false;
  return compileValue(source, "value", ({ path, type }, { lead }) => {
    for (const [mark] of lead.matchAll(/\\.|"/gs)) if (mark === '"') isInString = !isInString;
    const encode = isInString
      ? (value: Json): string => JSON.stringify(asText(value)).slice(1, -1)
      : (value: Json): string =>
          // A number that is too long for floating point is held as text.
          typeof value === "string" && type !== "string" && JSON_NUMBER.test(value)
            ? value
            : JSON.stringify(value);
    return {
      accepts: isInString ? "value" : "null",
      // A default is the author's own JSON text, and a variable is the operator's.
      write: (value, _, isDefault) => (isDefault || isVariable(path) ? asText(value) : encode(value)),
    };
  });
}

function isVariable(path: string): boolean {
  return path.startsWith("env.");
}

function escaped(escapeText: Escape): Format {
  return ({ path }, { isAtStart }) => ({
    accepts: "value",
    write: isVariable(path) || isAtStart ? asText : (value, before) => escapeText(asText(value), before),
  });
}

function compileValue(value: Json, accepts: Accepts, format: Format): (scope: PlaceholderScope) => Json {
  const compile = (part: Json, lone: Accepts): Fill => {
    if (typeof part === "string")
      return namesSecret(part) ? compileSecret(part) : compileText(part, lone, format);
    if (isList(part)) {
      const items = part.map((item) => compile(item, accepts));
      return (scope, budget) => items.map((item) => item(scope, budget) as Json);
    }
    if (!isMap(part)) return () => part;
    const fields = Object.entries(part).map(([key, field]) => [key, compile(field, "missing")] as const);
    return (scope, budget) =>
      Object.fromEntries(
        fields
          .map(([key, field]) => [key, field(scope, budget)])
          .filter(([, filled]) => filled !== undefined),
      );
  };
  const fill = compiledOnFirstUse(() => compile(value, accepts));
  return (scope) => fill(scope, new Budget()) as Json;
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

/** `lone` applies if the text is one placeholder, which then keeps its value's type. */
function compileText(source: string, lone: Accepts, format: Format): Fill {
  const { head, placeholders } = parsePlaceholders(source);
  const [first] = placeholders;
  if (first && placeholders.length === 1 && head === "" && first.after === "")
    return compileHole(first, lone);
  const holes = placeholders.map((placeholder, index) => {
    const { accepts, write } = format(placeholder, {
      lead: placeholders[index - 1]?.after ?? head,
      // By its place in the source: an empty variable before it must not put it at the start.
      isAtStart: index === 0 && head === "",
      isAtEnd: index === placeholders.length - 1 && placeholder.after === "",
    });
    const fill = compileHole(placeholder, accepts);
    return { fill, read: compileSource(placeholder.path), write, after: withDollars(placeholder.after) };
  });
  const start = withDollars(head);
  return (scope, budget) => {
    let text = start;
    for (const { fill, read, write, after } of holes) {
      const value = fill(scope, budget) as Json;
      text += write(value, text, value !== null && (read(scope) ?? null) === null) + after;
    }
    return text;
  };
}

function withDollars(text: string): string {
  return text.split(DOLLAR).join("$");
}

function compileHole({ path, type, fallback }: Placeholder, accepts: Accepts): Fill {
  const read = compileSource(path);
  const convert = type === undefined ? undefined : CONVERSIONS[type];
  return (scope, budget) => {
    const found = read(scope);
    const value = fallback === undefined ? found : (found ?? fallback);
    if (value === undefined ? accepts !== "missing" : value === null && accepts === "value") {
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

import type { JsonText } from "./json.js";
import { hasMoreBytes, isDigitAt, NUMBERED_OBJECT_EXTRA } from "./json-text.js";
import { MAX_NESTING, maxPayloadValues } from "./limits.js";
import { NonRetryableError } from "./non-retryable-error.js";
import { formatPath, hideDataKeys } from "./problem.js";

/** Thrown for a value that cannot be a payload. It is not retried, since another attempt would fail the same way. */
export class PayloadError extends NonRetryableError {
  override readonly name: string = "PayloadError";
  /** Whether the value was refused for its size. */
  readonly tooLarge: boolean;
  /** The path to the invalid part; empty if it is the whole value. */
  readonly keys: readonly PropertyKey[];
  /** The message without its subject, such as "is NaN, which JSON cannot hold". */
  readonly reason: string;

  constructor(reason: string, keys: readonly PropertyKey[], tooLarge = false) {
    super(`${keys.length > 0 ? hideDataKeys(formatPath(["payload", ...keys])) : "The payload"} ${reason}`);
    this.tooLarge = tooLarge;
    this.keys = keys;
    this.reason = reason;
  }
}

/** Writes a value as JSON, or throws a `PayloadError` rather than let JSON corrupt it. */
export function encodePayload(
  value: unknown,
  maxBytes: number,
  maxValues: number = maxPayloadValues(maxBytes),
): JsonText {
  const fault = inspect(value, "", 0, { bytes: maxBytes, values: maxValues - 1 });
  if (fault) throw explain(fault, maxBytes, maxValues);
  const text = JSON.stringify(value) ?? "null";
  if (hasMoreBytes(text, maxBytes)) throw tooLarge(maxBytes);
  return text as JsonText;
}

const TOO_DEEP = Symbol("too deep");
const TOO_LARGE = Symbol("too large");
const TOO_MANY = Symbol("too many values");

interface Fault {
  readonly found: string | typeof TOO_DEEP | typeof TOO_LARGE | typeof TOO_MANY;
  /**
   * The path to the invalid part, innermost first. It is built only after a failure, so valid payloads cost nothing.
   */
  readonly trail: { readonly holder: unknown; readonly key: string | number }[];
}

/** What is left of the limits, so that a huge or heavily shared value fails early. */
interface Budget {
  /** Reduced by each value's minimum JSON size. */
  bytes: number;
  /** Counted as `countValues` counts them in text. */
  values: number;
}

const fault = (found: Fault["found"]): Fault => ({ found, trail: [] });

function inspect(value: unknown, key: string | number, depth: number, budget: Budget): Fault | undefined {
  switch (typeof value) {
    case "string":
      budget.bytes -= value.length;
      return budget.bytes < 0 ? fault(TOO_LARGE) : undefined;
    case "number":
      return Number.isFinite(value) ? undefined : fault(String(value));
    case "object":
      return value === null ? undefined : inspectObject(value, key, depth, budget);
    case "bigint":
      return fault("a BigInt");
    case "function":
    case "symbol":
      return fault(`a ${typeof value}`);
    default:
      return undefined;
  }
}

function inspectObject(
  source: object,
  key: string | number,
  depth: number,
  budget: Budget,
): Fault | undefined {
  const { toJSON } = source as { toJSON?: unknown };
  if (typeof toJSON !== "function") return inspectContents(source, source, depth, budget);
  // These two have a `toJSON`, but its result does not represent the value.
  if (ArrayBuffer.isView(source)) return fault("bytes");
  if (source instanceof Date && Number.isNaN(source.getTime())) return fault("an invalid Date");
  const value: unknown = toJSON.call(source, String(key));
  return typeof value === "object" && value !== null
    ? inspectContents(value, source, depth, budget)
    : inspect(value, key, depth, budget);
}

function inspectContents(value: object, holder: object, depth: number, budget: Budget): Fault | undefined {
  if (depth >= MAX_NESTING) return fault(TOO_DEEP);
  if (Array.isArray(value)) {
    budget.bytes -= value.length;
    budget.values -= value.length;
    if (budget.bytes < 0 || budget.values < 0) return excessOf(budget);
    for (let key = 0; key < value.length; key++) {
      const found = inspect(value[key], key, depth + 1, budget);
      if (found) return via(found, holder, key);
    }
    return undefined;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    const kind = builtInKind(value);
    if (kind) return fault(kind);
  }
  let isNumbered = false;
  for (const key in value) {
    // biome-ignore lint/suspicious/noPrototypeBuiltins: V8 makes this form, and no other, free inside for-in
    if (!Object.prototype.hasOwnProperty.call(value, key)) continue;
    const field = (value as Record<string, unknown>)[key];
    if (field === undefined) continue;
    if (!isNumbered && isDigitAt(key, 0)) {
      isNumbered = true;
      budget.values -= NUMBERED_OBJECT_EXTRA;
    }
    budget.bytes -= key.length + 1;
    budget.values -= 1;
    const found =
      budget.bytes < 0 || budget.values < 0 ? excessOf(budget) : inspect(field, key, depth + 1, budget);
    if (found) return via(found, holder, key);
  }
  return undefined;
}

function excessOf({ bytes }: Budget): Fault {
  return fault(bytes < 0 ? TOO_LARGE : TOO_MANY);
}

function via(found: Fault, holder: object, key: string | number): Fault {
  found.trail.push({ holder, key });
  return found;
}

/**
 * Names a built-in whose contents JSON does not write, such as a Map, Set, Promise or Error. Class instances are
 * allowed.
 */
function builtInKind(value: object): string | undefined {
  if (ArrayBuffer.isView(value)) return "bytes";
  const tag = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (tag === "Object" || tag === "Module") return undefined;
  if (tag.endsWith("ArrayBuffer")) return "bytes";
  return tag === "Promise"
    ? "a Promise (is an await missing?)"
    : `${/^[AEIO]/.test(tag) ? "an" : "a"} ${tag}`;
}

function explain({ found, trail }: Fault, maxBytes: number, maxValues: number): PayloadError {
  const steps = trail.toReversed();
  const keys = steps.map(({ key }) => key);
  if (typeof found === "string") return new PayloadError(`is ${found}, which JSON cannot hold`, keys);
  // A cycle is detected only here, after it has exceeded one of the limits.
  const holders = steps.map(({ holder }) => holder);
  const repeat = holders.findIndex((holder, place) => holders.indexOf(holder) < place);
  if (repeat >= 0) return new PayloadError("closes a cycle, which JSON cannot hold", keys.slice(0, repeat));
  if (found === TOO_LARGE) return tooLarge(maxBytes);
  if (found === TOO_MANY) return tooManyValues(maxValues);
  return new PayloadError(`is nested deeper than the limit of ${MAX_NESTING} levels`, keys.slice(0, 3));
}

/** `which` says more about the payload, such as "that combines 3 messages ". */
export function tooLarge(maxBytes: number, which = ""): PayloadError {
  return new PayloadError(
    `${which}is larger than the limit of ${maxBytes.toLocaleString("en-US")} bytes`,
    [],
    true,
  );
}

export function tooManyValues(maxValues: number, which = ""): PayloadError {
  return new PayloadError(
    `${which}has more than the limit of ${maxValues.toLocaleString("en-US")} values`,
    [],
    true,
  );
}

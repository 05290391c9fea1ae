import { describeRounding, isRounded } from "../expression/rounding.js";
import { endOfString } from "./json-text.js";
import { formatPath, shorten } from "./problem.js";

/** Matches every number past 2^53, and little else, so most texts need no scan. */
const MAY_BE_ROUNDED = /(?:^|[,:[])\s*-?(?:\d{16}|[\d.]+[eE]\+?\d)/;
/** JavaScript writes a whole number of this length with an exponent, so an id would not be sent on as it came. */
const LONG_INTEGER = /^-?\d{22,}$/;
const MAX_PATH_LENGTH = 500;

/** A number in JSON text that `JSON.parse` changes. */
export interface RoundedNumber {
  readonly written: string;
  readonly offset: number;
  /** The path to it. */
  readonly keys: readonly (string | number)[];
}

/** Returns the first number in valid JSON text that parsing would change, if any. */
export function findRoundedNumber(json: string): RoundedNumber | undefined {
  if (!MAY_BE_ROUNDED.test(json)) return undefined;
  for (const { written, offset, trail } of scan(json)) {
    return { written, offset, keys: trail.map((key) => (typeof key === "string" ? JSON.parse(key) : key)) };
  }
  return undefined;
}

/** Returns the problem to report for a rounded number, with its path. */
export function roundingProblem({ written, keys }: Omit<RoundedNumber, "offset">): {
  message: string;
  path: string;
} {
  const path = shorten(formatPath(keys), MAX_PATH_LENGTH);
  return { message: describeRounding(path || "The value", written), path };
}

/** Like `JSON.parse`, but a number that it would change becomes a string, as it was written. */
export function parseKeepingDigits(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (!MAY_BE_ROUNDED.test(json)) return value;
  let quoted = "";
  let from = 0;
  for (const { written, offset } of scan(json)) {
    quoted += `${json.slice(from, offset)}"${written}"`;
    from = offset + written.length;
  }
  return from === 0 ? value : JSON.parse(quoted + json.slice(from));
}

interface Found extends Omit<RoundedNumber, "keys"> {
  /** Indexes, and names as JSON text. It changes as the scan continues. */
  readonly trail: readonly (string | number)[];
}

/**
 * Node.js 20 does not pass a reviver the source text of a number. This neither recurses nor matches a whole string
 * with one pattern, since either would overflow the stack on a large input.
 */
function* scan(json: string): Generator<Found> {
  const tokens = /["[\]{},:]|-?\d[\d.eE+-]*/g;
  const trail: (string | number)[] = [];
  let lastString = "";
  for (let match = tokens.exec(json); match; match = tokens.exec(json)) {
    const { 0: token, index: offset } = match;
    const key = trail.at(-1);
    if (token === '"') {
      tokens.lastIndex = endOfString(json, offset);
      lastString = json.slice(offset, tokens.lastIndex);
    } else if (token === "[") trail.push(0);
    else if (token === "{") trail.push('""');
    else if (token === "]" || token === "}") trail.pop();
    else if (token === ":") trail[trail.length - 1] = lastString;
    else if (token === "," && typeof key === "number") trail[trail.length - 1] = key + 1;
    else if (token !== "," && (isRounded(token) || LONG_INTEGER.test(token)))
      yield { written: token, offset, trail };
  }
}

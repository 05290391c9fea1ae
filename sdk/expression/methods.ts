import type { Call } from "./call.js";
import type { Json, JsonObject } from "./json.js";
import { fieldOf, isList, isMap, javaText, kindOf } from "./values.js";

export interface Method {
  /** Each number of arguments that it may be given. */
  readonly arities: readonly number[];
  readonly takesPattern?: true;
  readonly text?: (text: string, call: Call) => Json;
  readonly number?: (number: number, call: Call) => Json;
  readonly list?: (list: readonly Json[], call: Call) => Json;
  readonly map?: (map: JsonObject, call: Call) => Json;
  readonly any?: (value: Json, call: Call) => Json;
}

const size: Method = {
  arities: [0],
  text: (text) => text.length,
  list: (list) => list.length,
  map: (map, { budget }) => budget.keysOf(map).length,
};
const truncate: Method = {
  arities: [0],
  number(number, call) {
    const whole = Math.trunc(number) || 0;
    if (Number.isSafeInteger(whole)) return whole;
    throw call.failure("cannot be exact for a number past 2^53");
  },
};

function valuesOf(map: JsonObject, { budget }: Call): Json[] {
  return budget.keysOf(map).map((key) => map[key] as Json);
}

function entryOf(map: JsonObject, call: Call): Json | undefined {
  return fieldOf(map, javaText(call.value(0), call.budget));
}

function compareText(left: string, right: string): number {
  const shared = Math.min(left.length, right.length);
  for (let index = 0; index < shared; index++) {
    if (left[index] !== right[index]) return left.charCodeAt(index) - right.charCodeAt(index);
  }
  return left.length - right.length;
}

/** Java's `trim` takes off control characters and spaces, and no other white space. */
function trim(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && text.charCodeAt(start) <= 32) start++;
  while (start < end && text.charCodeAt(end - 1) <= 32) end--;
  return text.slice(start, end);
}

/** Unlike JavaScript's, Java's `startsWith` is false at a position outside the text. */
function startsWith(text: string, call: Call): boolean {
  const [prefix, at] = [call.text(0), call.number(1, 0)];
  return at >= 0 && at <= text.length && text.startsWith(prefix, at);
}

export const METHODS: ReadonlyMap<string, Method> = new Map<string, Method>([
  ["size", size],
  ["length", size],
  ["isEmpty", { arities: [0], any: (value, call) => invoke(size, value, call) === 0 }],
  ["isBlank", { arities: [0], text: (text) => text.trim() === "" }],
  [
    "contains",
    {
      arities: [1],
      text: (text, call) => text.includes(call.needle(text)),
      list: (list, call) => list.some(call.isFirstArgument),
    },
  ],
  ["containsKey", { arities: [1], map: (map, call) => entryOf(map, call) !== undefined }],
  ["containsValue", { arities: [1], map: (map, call) => valuesOf(map, call).some(call.isFirstArgument) }],
  [
    "get",
    {
      arities: [1],
      list: (list, call) => list[call.position(0, 0, list.length - 1)] as Json,
      map: (map, call) => entryOf(map, call) ?? null,
    },
  ],
  [
    "getOrDefault",
    {
      arities: [2],
      map: (map, call) => {
        const entry = entryOf(map, call);
        return entry === undefined ? call.value(1) : entry;
      },
    },
  ],
  ["keySet", { arities: [0], map: (map, { budget }) => budget.keysOf(map) }],
  ["values", { arities: [0], map: valuesOf }],
  [
    "indexOf",
    {
      arities: [1, 2],
      text: (text, call) => text.indexOf(call.needle(text), call.number(1, 0)),
      list: (list, call) =>
        list.findIndex((item, at) => call.isFirstArgument(item) && at >= call.number(1, 0)),
    },
  ],
  [
    "lastIndexOf",
    {
      arities: [1, 2],
      text(text, call) {
        const [needle, from] = [call.needle(text), call.number(1, text.length)];
        return from < 0 ? -1 : text.lastIndexOf(needle, from);
      },
      list: (list, call) =>
        list.findLastIndex((item, at) => call.isFirstArgument(item) && at <= call.number(1, list.length)),
    },
  ],
  ["charAt", { arities: [1], text: (text, call) => text.charAt(call.position(0, 0, text.length - 1)) }],
  ["startsWith", { arities: [1, 2], text: startsWith }],
  ["endsWith", { arities: [1], text: (text, call) => text.endsWith(call.text(0)) }],
  ["equals", { arities: [1], any: (value, call) => call.isFirstArgument(value) }],
  [
    "equalsIgnoreCase",
    {
      arities: [1],
      text: (text, call) => call.value(0) !== null && text.toLowerCase() === call.text(0).toLowerCase(),
    },
  ],
  [
    "compareTo",
    {
      arities: [1],
      text: (text, call) => compareText(text, call.text(0)),
      number: (number, call) => Math.sign(number - call.number(0)),
    },
  ],
  [
    "matches",
    {
      arities: [1],
      takesPattern: true,
      text: (text, call) => call.patterns.matches(text, call.text(0), call.budget),
    },
  ],
  [
    "split",
    {
      arities: [1],
      takesPattern: true,
      text: (text, call) => call.patterns.split(text, call.text(0), call.budget),
    },
  ],
  [
    "substring",
    {
      arities: [1, 2],
      text: (text, call) => {
        const start = call.position(0, 0, text.length);
        return text.slice(start, call.position(1, start, text.length, text.length));
      },
    },
  ],
  ["trim", { arities: [0], text: trim }],
  ["strip", { arities: [0], text: (text) => text.trim() }],
  ["toUpperCase", { arities: [0], text: (text) => text.toUpperCase() }],
  ["toLowerCase", { arities: [0], text: (text) => text.toLowerCase() }],
  ["toString", { arities: [0], any: (value, { budget }) => javaText(value, budget) }],
  ["intValue", truncate],
  ["longValue", truncate],
  ["doubleValue", { arities: [0], number: (number) => number }],
]);

export function invoke(method: Method, target: Json, call: Call): Json {
  if (method.any) return method.any(target, call);
  if (method.text && typeof target === "string") {
    call.budget.spendOnText(target.length);
    return method.text(target, call);
  }
  if (method.number && typeof target === "number") return method.number(target, call);
  if (method.list && isList(target)) return method.list(target, call);
  if (method.map && isMap(target)) return method.map(target, call);
  throw call.failure(`cannot be called on ${kindOf(target)}`);
}

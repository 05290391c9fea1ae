import type { Json, JsonObject } from "../../sdk/format/json.js";

// A patch says how to build a value from another, its base. It is stored as JSON: a path, and then parts.
//
// The path leads to the source, a place in the base. Without parts, the result is the source. With parts, it is a new
// value of the source's kind, made of the parts in order. In place of a path, "object" or "list" is an empty one.
//
//   [from, count]      so many of the source's fields, items or characters
//   {"a": 1}           in an object: new fields
//   ["a", ...patch]    in an object: a field that another patch builds
//   {"items": [1]}     in a list: new items
//   [...patch]         in a list: an item that another patch builds
//   "more"             in text: new text
//
// So [[], [0, 1], ["lines", ["lines"], [0, 80], {"items": [7]}]] keeps the first field, and adds 7 to 80 lines.

export type Path = readonly (string | number)[];
export type Range = [from: number, count: number];
export type Patch = readonly [source: Path | "object" | "list", ...parts: unknown[]];

// What it costs to fetch and parse a patch besides its text, in the unit of one character read.
const PATCH_COST = 100;
// Copying a field costs one such unit, and an item this much.
const ITEM_COST = 1 / 32;

const EMPTY = { object: {}, list: [] };

export interface Patched {
  /** It shares all that has not changed with the base. */
  readonly value: Json;
  /** For reading the patch, and for the fields and items that applying it copies. */
  readonly cost: number;
}

export const isRange = (part: unknown): part is Range => Array.isArray(part) && typeof part[0] === "number";

export function applyPatch(base: Json, text: string): Patched {
  const builder = new Builder(base);
  const value = builder.build(JSON.parse(text), 0);
  return { value, cost: PATCH_COST + text.length + builder.cost };
}

class Builder {
  cost = 0;
  readonly #base: Json;

  constructor(base: Json) {
    this.#base = base;
  }

  /** The patch is the rest of `holder` from the index `at`. */
  build(holder: readonly unknown[], at: number): Json {
    const from = holder[at] as Patch[0];
    const parts = holder.slice(at + 1);
    const source = typeof from === "string" ? EMPTY[from] : from.reduce(memberOf, this.#base);
    if (parts.length === 0) return source;
    if (typeof source === "string")
      return parts.reduce((built: string, part) => built + textOf(source, part), "");
    return Array.isArray(source) ? this.#list(source, parts) : this.#object(source as JsonObject, parts);
  }

  #list(source: readonly Json[], parts: readonly unknown[]): Json {
    const pieces = parts.map((part): readonly Json[] => {
      if (isRange(part)) return source.slice(part[0], part[0] + part[1]);
      return Array.isArray(part) ? [this.build(part, 0)] : (part as { items: Json[] }).items;
    });
    // `concat` is many times faster than `flat`, but takes only so many arguments.
    const items = pieces.length < 1000 ? ([] as Json[]).concat(...pieces) : pieces.flat();
    this.cost += Math.ceil(items.length * ITEM_COST);
    return items;
  }

  #object(source: JsonObject, parts: readonly unknown[]): Json {
    const keys = Object.keys(source);
    const built: Record<string, Json> = {};
    for (const part of parts) {
      if (isRange(part)) this.#copy(built, source, keys.slice(part[0], part[0] + part[1]));
      else if (Array.isArray(part)) setField(built, part[0], this.build(part, 1));
      else this.#copy(built, part as JsonObject, Object.keys(part as JsonObject));
    }
    return built;
  }

  #copy(built: Record<string, Json>, source: JsonObject, keys: readonly string[]): void {
    for (const key of keys) setField(built, key, source[key] as Json);
    this.cost += keys.length;
  }
}

/** Unlike an assignment alone, it makes `__proto__` an ordinary key. */
function setField(object: Record<string, Json>, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function memberOf(holder: Json, key: string | number): Json {
  return (holder as JsonObject)[key] as Json;
}

function textOf(source: string, part: unknown): string {
  return isRange(part) ? source.slice(part[0], part[0] + part[1]) : (part as string);
}

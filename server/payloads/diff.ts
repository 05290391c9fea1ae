import { isRecord, type Json, type JsonObject } from "../../sdk/format/json.js";
import { isRange, type Patch, type Path } from "./patch.js";
import { isPlainList, isPlainObject, isSame } from "./plain-values.js";
import { Size } from "./size.js";

// A change below this many lists and objects is written whole.
const MAX_DEPTH = 8;
// A part that has moved is looked for among so many of the base's parts, until so many in a row have not been found.
const MOVABLE_PARTS = 32;
const MAX_MISSES = 32;
// Keeping less than this of a value would not pay for its patch.
const MIN_KEPT_CHARS = 32;

interface Place {
  readonly path: Path;
  readonly value: Json;
}

export interface Difference {
  /** Its new values are the caller's own, and have yet to be checked for being JSON. */
  readonly patch: Patch;
  /** What it takes from the base, at the depth where it puts it. */
  readonly kept: Size;
}

/** How to build what JSON would write for `value` from `base`. Undefined if they have little in common. */
export function diff(base: Json, value: unknown): Difference | undefined {
  const differ = new Differ(base);
  const patch = differ.patchFor(value, { path: [], value: base }, 0);
  return patch && { patch, kept: differ.kept };
}

class Differ {
  readonly kept = new Size();
  readonly #base: Json;
  #movable: Place[] | undefined;
  #misses = 0;

  constructor(base: Json) {
    this.#base = base;
  }

  /** `old` is what the base has in the value's place. */
  patchFor(value: unknown, old: Place | undefined, depth: number): Patch | undefined {
    if (depth > MAX_DEPTH || !isWorthKeeping(value)) return undefined;
    const isSameKind = old !== undefined && kindOf(old.value) === kindOf(value);
    const edited = isSameKind ? this.#edit(value, old.path, old.value, depth) : undefined;
    if (edited || this.#misses++ >= MAX_MISSES) return edited;
    this.#movable ??= movableParts(this.#base);
    const moved = this.#movable.find((place) => isSame(value, place.value));
    if (moved) {
      this.#misses = 0;
      this.kept.add(moved.value, depth);
      return [moved.path];
    }
    if (isSameKind || typeof value === "string") return undefined;
    return Array.isArray(value)
      ? this.#edit(value, "list", [], depth)
      : this.#edit(value, "object", {}, depth);
  }

  /** `old` is of the same kind as `value`. */
  #edit(value: unknown, source: Patch[0], old: Json, depth: number): Patch | undefined {
    const { chars, values } = this.kept;
    const path = typeof source === "string" ? [] : source;
    let parts: unknown[] = [];
    if (typeof value === "string") parts = this.#textParts(value, old as string);
    else if (isPlainList(value)) parts = this.#listParts(value, old as Json[], path, depth + 1);
    else if (isPlainObject(value)) parts = this.#objectParts(value, old as JsonObject, path, depth + 1);
    if (this.kept.chars - chars >= MIN_KEPT_CHARS) return [source, ...parts];
    Object.assign(this.kept, { chars, values });
    return undefined;
  }

  /** Keeps the beginning and the end that the two have in common. */
  #textParts(text: string, old: string): unknown[] {
    const shorter = Math.min(text.length, old.length);
    const start = longest(shorter, (length) => text.slice(0, length) === old.slice(0, length));
    const end = longest(shorter - start, (length) => text.slice(-length) === old.slice(-length));
    this.kept.chars += start + end;
    this.kept.values++;
    return [[0, start], text.slice(start, text.length - end), [old.length - end, end]];
  }

  #listParts(list: readonly unknown[], old: readonly Json[], path: Path, depth: number): unknown[] {
    const parts: unknown[] = [];
    const finder = new ItemFinder(old);
    let added: unknown[] | undefined;
    for (let index = 0; index < list.length; index++) {
      const item = list[index];
      const { next } = finder;
      const at = finder.find(item, list.length - index);
      const own = old[next];
      const place = at !== undefined || own === undefined ? undefined : { path: [...path, next], value: own };
      const patch = at === undefined ? this.patchFor(item, place, depth) : undefined;
      if (at !== undefined || patch) added = undefined;
      if (at !== undefined) {
        this.kept.add(old[at] as Json, depth);
        keepMember(parts, at);
      } else if (patch) parts.push(patch);
      else if (added) added.push(atIndex(item, index));
      else {
        added = [atIndex(item, index)];
        parts.push({ items: added });
      }
    }
    return parts;
  }

  #objectParts(
    object: Readonly<Record<string, unknown>>,
    old: JsonObject,
    path: Path,
    depth: number,
  ): unknown[] {
    const parts: unknown[] = [];
    const oldKeys = Object.keys(old);
    let indexes: Map<string, number> | undefined;
    let next = 0;
    for (const key of Object.keys(object)) {
      const field = object[key];
      const own = Object.hasOwn(old, key) ? old[key] : undefined;
      if (own !== undefined && oldKeys[next] !== key) {
        indexes ??= new Map(oldKeys.map((each, index) => [each, index]));
        next = indexes.get(key) as number;
      }
      if (isSame(field, own)) {
        this.kept.addField(key, own as Json, depth);
        keepMember(parts, next);
      } else {
        const patch = this.patchFor(
          field,
          own === undefined ? own : { path: [...path, key], value: own },
          depth,
        );
        parts.push(patch ? [key, ...patch] : { [key]: field });
      }
      if (own !== undefined) next++;
    }
    return parts;
  }
}

/** Finds a new list's items, one after another, in the old list. */
class ItemFinder {
  /** Where the next item is if nothing was added or removed. */
  next = 0;
  readonly #old: readonly Json[];
  /** The first old item after the last that was found. */
  #unmatched = 0;
  /** Keeps the time in step with the list's length. */
  #comparisonsLeft: number;

  constructor(old: readonly Json[]) {
    this.#old = old;
    this.#comparisonsLeft = 4 * old.length;
  }

  /** `fromEnd` is 1 for the last item. */
  find(item: unknown, fromEnd: number): number | undefined {
    const old = this.#old;
    const asFarFromEnd = old.length - fromEnd;
    let found: number | undefined;
    if (isSame(item, old[this.next])) found = this.next;
    else if (asFarFromEnd >= 0 && isSame(item, old[asFarFromEnd])) found = asFarFromEnd;
    for (
      let at = this.#unmatched;
      found === undefined && at < old.length && this.#comparisonsLeft-- > 0;
      at++
    )
      if (isSame(item, old[at])) found = at;
    this.next = (found ?? this.next) + 1;
    if (found !== undefined) this.#unmatched = this.next;
    return found;
  }
}

/** In a patch an item has another index, which JSON would pass to its `toJSON`. Those of dates and bytes ignore it. */
function atIndex(item: unknown, index: number): unknown {
  const { toJSON } = (item ?? {}) as { toJSON?: unknown };
  if (typeof toJSON !== "function" || toJSON === Date.prototype.toJSON || ArrayBuffer.isView(item))
    return item;
  return { toJSON: (): unknown => toJSON.call(item, String(index)) };
}

const kindOf = (value: unknown): string =>
  Array.isArray(value) ? "list" : value === null ? "null" : typeof value;

function isWorthKeeping(value: unknown): boolean {
  return typeof value === "string"
    ? value.length >= MIN_KEPT_CHARS
    : typeof value === "object" && value !== null;
}

/** The greatest length, up to `most`, that `fits`. Every shorter one must fit too. */
function longest(most: number, fits: (length: number) => boolean): number {
  if (most === 0 || fits(most)) return most;
  let [low, high] = [0, most];
  while (high - low > 1) {
    const middle = (low + high) >>> 1;
    if (fits(middle)) low = middle;
    else high = middle;
  }
  return low;
}

function keepMember(parts: unknown[], index: number): void {
  const last = parts.at(-1);
  if (isRange(last) && last[0] + last[1] === index) last[1]++;
  else parts.push([index, 1]);
}

/** The base and the parts that are reached through its objects, those nearest the top first. */
function movableParts(base: Json): Place[] {
  const places: Place[] = [{ path: [], value: base }];
  for (const { path, value: holder } of places) {
    if (!isRecord(holder)) continue;
    for (const key in holder) {
      const value = holder[key] as Json;
      if (places.length === MOVABLE_PARTS) return places;
      if (isWorthKeeping(value)) places.push({ path: [...path, key], value });
    }
  }
  return places;
}

import { isLargerThan, type Json, type JsonText, parseJson } from "../../sdk/format/json.js";
import { countValues, hasMoreValues, NUMBERED_OBJECT_EXTRA } from "../../sdk/format/json-text.js";
import { MAX_NESTING, maxPayloadValues } from "../../sdk/format/limits.js";
import { encodePayload, PayloadError } from "../../sdk/format/payload.js";
import { diff } from "./diff.js";
import { HEAP_BYTES } from "./heap.js";
import type { Patch } from "./patch.js";
import { isSame } from "./plain-values.js";
import { INLINE_PATCH_CHARS, SharedValue } from "./shared-value.js";
import type { Size } from "./size.js";

/** A small payload is text, and is written with each message. Both forms have the `length` of the text. */
export type Payload = JsonText | SharedValue;

/** From this length on, a value is worth a row of its own. */
export const LARGE_CHARS = 1024;

// Comparing needs the base in memory beside a function's copy and its result.
const MAX_COMPARED_VALUES = HEAP_BYTES / 4096;
// The most bytes that one character can take as JSON.
const ESCAPE_BYTES = 6;

export function textOf(payload: Payload): JsonText {
  return typeof payload === "string" ? payload : payload.text();
}

/** For the engine's own reading. It must not be changed. */
export function readValue(payload: Payload): Json {
  return typeof payload === "string" ? parseJson(payload) : payload.value();
}

/** For a user's code, which may change it. */
export function copyValue(payload: Payload): Json {
  return typeof payload === "string" ? parseJson(payload) : payload.copy();
}

/** For a caller of the API. */
export function copyValueOnce(payload: Payload): Json {
  return typeof payload === "string" ? parseJson(payload) : payload.copyOnce();
}

export function valueCountOf(payload: Payload): number {
  return typeof payload === "string" ? countValues(payload) : payload.valueCount;
}

export function sharedIfLarge(payload: Payload): Payload {
  return typeof payload === "string" && payload.length >= LARGE_CHARS ? SharedValue.ofText(payload) : payload;
}

/**
 * Checks a value as `encodePayload` does. What it has in common with `earlier` is not written, or stored, again. A large
 * value that has little in common with that is compared with `other`.
 */
export function payloadOf(
  value: unknown,
  earlier: Payload | undefined,
  maxBytes: number,
  other?: Payload,
): Payload {
  let change = typeof earlier === "object" ? asChange(value, earlier, maxBytes) : undefined;
  const hasOther = typeof other === "object" && other !== earlier && other.length >= LARGE_CHARS;
  if (!change && hasOther && isLargerThan(value, LARGE_CHARS)) change = asChange(value, other, maxBytes);
  return change ?? sharedIfLarge(encodePayload(value, maxBytes));
}

/** The same for text that has been checked. */
export function changedText(text: JsonText, earlier: Payload): Payload {
  const mayCompare = typeof earlier === "object" && !hasMoreValues(text, MAX_COMPARED_VALUES);
  return (mayCompare && asChange(parseJson(text), earlier, Number.POSITIVE_INFINITY)) || text;
}

/** Undefined if it is better stored whole. */
export function asChange(value: unknown, earlier: SharedValue, maxBytes: number): SharedValue | undefined {
  const base = earlier.stored;
  if (base.length > MAX_COMPARED_VALUES && base.valueCount > MAX_COMPARED_VALUES) return undefined;
  const baseValue = base.value();
  if (isSame(value, baseValue)) return base;
  const difference = diff(baseValue, value);
  // Reading a value never costs much more than twice its size, however many changes led to it.
  if (!difference || base.readCost > 2 * difference.kept.chars + LARGE_CHARS) return undefined;
  const { kept } = difference;
  if (kept.depth > MAX_NESTING || isLargerThan(difference.patch, 3 * kept.chars)) return undefined;
  const patch = encodePatch(difference.patch, maxBytes);
  if (patch === undefined || !isWorthWriting(patch, kept.chars)) return undefined;
  if (mayPassLimit(kept, patch, maxBytes)) encodePayload(value, maxBytes);
  return SharedValue.ofChange({ base, patch }, baseValue);
}

/** Undefined if the patch is refused. Writing the whole value then gives the error, with the right path. */
function encodePatch(patch: Patch, maxBytes: number): string | undefined {
  try {
    return encodePayload(patch, maxBytes);
  } catch (error) {
    if (error instanceof PayloadError) return undefined;
    throw error;
  }
}

function isWorthWriting({ length }: string, keptChars: number): boolean {
  return length <= INLINE_PATCH_CHARS ? length < keptChars : length + keptChars >= LARGE_CHARS;
}

/** If so, the whole value has to be checked. */
function mayPassLimit(kept: Size, { length }: string, maxBytes: number): boolean {
  const values = (kept.values + length) * (1 + NUMBERED_OBJECT_EXTRA);
  return (kept.chars + length) * ESCAPE_BYTES > maxBytes || values > maxPayloadValues(maxBytes);
}

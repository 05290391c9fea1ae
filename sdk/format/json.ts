import type { Json } from "../expression/json.js";
import { MAX_NESTING } from "./limits.js";

export type { Json, JsonObject } from "../expression/json.js";

/** A JSON value as `JSON.stringify` writes it: one line, with no control character or lone surrogate. */
export type JsonText = string & { readonly __brand: "JsonText" };

/** Returns a new copy each time, so that one reader cannot change what another sees. */
export function parseJson(text: JsonText): Json {
  return JSON.parse(text);
}

/** For values that are known to be JSON. What a user's function returned goes through `encodePayload`. */
export function stringifyJson(value: Json): JsonText {
  return JSON.stringify(value) as JsonText;
}

/** Whether the value is an object and not an array. */
export function isRecord(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether it has more than `size` values and characters together. It reads no further than that. */
export function isLargerThan(value: unknown, size: number): boolean {
  return sizeLeft(value, size) < 0;
}

function sizeLeft(value: unknown, size: number, depth = 0): number {
  if (typeof value === "string") return size - 1 - value.length;
  if (typeof value !== "object" || value === null) return size - 1;
  if (depth > MAX_NESTING || (Array.isArray(value) && value.length > size)) return -1;
  let left = size - 1;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && left >= 0; at++) left = sizeLeft(value[at], left, depth + 1);
    return left;
  }
  for (const key of Object.keys(value)) {
    left = sizeLeft(value[key as keyof object], left - key.length, depth + 1);
    if (left < 0) break;
  }
  return left;
}

import type { Json } from "../expression/json.js";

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

import type { Json, JsonObject } from "../../sdk/format/json.js";

// Compares and copies parsed values. Libraries for this either ignore the order of keys or lose a key `__proto__`.

type Fields = Readonly<Record<string, unknown>>;

const hasToJson = (value: object): boolean => typeof (value as Fields).toJSON === "function";

/** Whether JSON writes it as its items. */
export function isPlainList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value) && !hasToJson(value);
}

/** Whether JSON writes it as its fields, and it is no instance of a class. */
export function isPlainObject(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return (prototype === Object.prototype || prototype === null) && !hasToJson(value);
}

/** True only if JSON writes both alike. It is false for some that it does, such as a `Date` and its text. */
export function isSame(value: unknown, known: Json | undefined): boolean {
  if (known === undefined) return false;
  if (value === known) return true;
  if (typeof known !== "object" || known === null) return false;
  return Array.isArray(known) ? isSameList(value, known) : isSameObject(value, known as JsonObject);
}

function isSameList(value: unknown, known: readonly Json[]): boolean {
  if (!isPlainList(value) || value.length !== known.length) return false;
  for (let at = 0; at < known.length; at++) if (!isSame(value[at], known[at])) return false;
  return true;
}

function isSameObject(value: unknown, known: JsonObject): boolean {
  if (!isPlainObject(value)) return false;
  const keys = Object.keys(value);
  let at = 0;
  for (const key in known) if (key !== keys[at++] || !isSame(value[key], known[key])) return false;
  return at === keys.length;
}

/** Text is shared with the original, so this takes a fraction of the time of parsing it again. */
export function deepCopy(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(deepCopy);
  const copy: Record<string, Json> = { ...(value as JsonObject) };
  for (const key in copy) {
    const field = copy[key] as Json;
    if (typeof field === "object") copy[key] = deepCopy(field);
  }
  return copy;
}

import type { Budget } from "./budget.js";
import type { Json, JsonObject } from "./json.js";

export const isList = Array.isArray as (value: unknown) => value is readonly Json[];

export function isMap(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !isList(value);
}

/** Own data only: nothing that a value inherits can be read. */
export function fieldOf(value: Json | undefined, name: string): Json | undefined {
  if (isMap(value)) return Object.hasOwn(value, name) ? value[name] : undefined;
  return name === "length" && (isList(value) || typeof value === "string") ? value.length : undefined;
}

export function kindOf(value: Json): string {
  if (value === null) return "null";
  if (typeof value === "string") return "text";
  if (typeof value === "object") return isList(value) ? "a list" : "a map";
  return `a ${typeof value}`;
}

/** A value as it stands inside longer text: nothing for null, and JSON for a list or map. */
export function asText(value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Whether a number is whole and is written without an exponent. */
export function isWrittenInFull(number: number): boolean {
  return Number.isInteger(number) && Math.abs(number) < 1e21;
}

/** The digits that such a number is written with. Past 2^53 they differ from its binary value. */
export function digitsOf(number: number): bigint {
  return BigInt(String(number));
}

/** Formats a value as Java's `toString` does. */
export function javaText(value: Json, budget: Budget): string {
  const write = (part: Json): string => {
    if (isList(part)) return `[${part.map(write).join(", ")}]`;
    if (!isMap(part)) return String(part);
    const fields = Object.entries(part).map(([key, field]) => `${key}=${write(field)}`);
    return `{${fields.join(", ")}}`;
  };
  budget.spendOnValue(value);
  return write(value);
}

export function areEqual(left: Json, right: Json, budget: Budget): boolean {
  budget.spendOnText(typeof left === "string" ? left.length : 0);
  if (left === right) return true;
  if (isList(left)) {
    if (!isList(right) || left.length !== right.length) return false;
    return left.every((item, index) => areEqual(item, right[index] as Json, budget));
  }
  if (!isMap(left) || !isMap(right)) return false;
  const keys = budget.keysOf(left);
  return (
    keys.length === budget.keysOf(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && areEqual(left[key] as Json, right[key] as Json, budget))
  );
}

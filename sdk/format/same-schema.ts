import { isDeepStrictEqual } from "node:util";
import { isRecord } from "./json.js";

const ANNOTATIONS: ReadonlySet<string> = new Set([
  "$schema",
  "title",
  "description",
  "examples",
  "deprecated",
  "x-optional",
]);
/** The keywords whose keys are names that the user chose, and not keywords. */
const MAPS_OF_SCHEMAS: ReadonlySet<string> = new Set(["properties", "patternProperties", "$defs"]);

function essenceOf(schema: unknown, keysAreNames = false): unknown {
  if (Array.isArray(schema)) return schema.map((item) => essenceOf(item));
  if (!isRecord(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]) => {
    if (keysAreNames) return [[key, essenceOf(value)]];
    if (ANNOTATIONS.has(key)) return [];
    // A default may be computed, and so differ each time that the schema is described.
    if (key === "default") return [[key, true]];
    return [
      [
        key,
        key === "required" && Array.isArray(value)
          ? value.toSorted()
          : essenceOf(value, MAPS_OF_SCHEMAS.has(key)),
      ],
    ];
  });
  return Object.fromEntries(entries);
}

/** Whether two JSON Schemas are the same, apart from annotations, the order of fields and the values of defaults. */
export function isSameSchema(one: unknown, other: unknown): boolean {
  return isDeepStrictEqual(essenceOf(one), essenceOf(other));
}

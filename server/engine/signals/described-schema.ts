import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { isRecord, type JsonObject } from "../../../sdk/format/json.js";

/** A JSON Schema does not show a pattern's flags, or that text is trimmed first. */
const DOUBTFUL: ReadonlySet<string> = new Set(["pattern", "format", "minLength", "maxLength"]);
const COERCIBLE: ReadonlySet<unknown> = new Set(["number", "integer"]);
const NUMERIC_TEXT: JsonObject = { type: "string", pattern: "^\\s*[-+]?[.\\d]+([eE][-+]?\\d+)?\\s*$" };

/** Without what the real schema may have been more lenient about. A name of a field has an object as its value. */
function loosen(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(loosen);
  if (!isRecord(schema)) return schema;
  const isKeyword = (key: string): boolean => Object.hasOwn(schema, key) && !isRecord(schema[key]);
  // A fallback for any bad value is described like a default.
  if (isKeyword("default")) return {};
  const kept = Object.entries(schema).filter(([key]) => !(DOUBTFUL.has(key) && isKeyword(key)));
  const loose = Object.fromEntries(
    kept.map(([key, value]) => [key === "oneOf" ? "anyOf" : key, loosen(value)]),
  );
  return COERCIBLE.has(schema.type) ? { anyOf: [loose, NUMERIC_TEXT] } : loose;
}

/**
 * Stands in for a schema that this server lacks, and refuses only data of the wrong shape. The real schema runs later.
 * Zod cannot read every JSON Schema, and then this checks nothing.
 */
export function describedBy(jsonSchema: JsonObject): StandardSchemaV1 {
  try {
    return z.fromJSONSchema(loosen(jsonSchema) as JsonObject);
  } catch {
    return z.unknown();
  }
}

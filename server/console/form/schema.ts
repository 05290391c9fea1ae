import type { Json, Problem } from "millrace/client";
import { blankValue, type SampledSchema } from "../../../sdk/format/sample.js";

/** The keywords of a JSON Schema that a form reads. */
export interface Schema extends SampledSchema {
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly enum?: readonly Json[];
  readonly title?: string;
  readonly description?: string;
  readonly format?: string;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
}

/** One member of a union, with a value to fill in. */
export interface Shape {
  readonly label: string;
  readonly blank: Json;
}

/** The members of a union, or else the schema itself. */
export function membersOf(schema: Schema): readonly Schema[] {
  const { type, anyOf, oneOf } = schema;
  if (Array.isArray(type)) return type.map((each) => ({ ...schema, type: each }));
  return (anyOf ?? oneOf)?.flatMap(membersOf) ?? [schema];
}

function labelOf({ title, type = "any", properties, const: fixed }: Schema): string {
  const parts = Object.entries(properties ?? {});
  const tag = parts.find(([, part]) => part.const !== undefined);
  if (tag) return title ?? `${tag[0]}: ${tag[1].const}`;
  return title ?? (parts.map(([name]) => name).join(", ") || String(fixed ?? type));
}

/** None unless the schema is a union. */
export function shapesOf(schema: Schema): Shape[] {
  const members = membersOf(schema);
  return members.length > 1 ? members.map((each) => ({ label: labelOf(each), blank: blankValue(each) })) : [];
}

function boundProblem(schema: Schema, value: Json): string | undefined {
  const { type, minimum = -Infinity, exclusiveMinimum = -Infinity, maximum = Infinity } = schema;
  const { minLength = 0, maxLength = Infinity } = schema;
  if (typeof value === "string" && value.length < minLength)
    return `This needs at least ${minLength} ${minLength === 1 ? "character" : "characters"}.`;
  if (typeof value === "string" && value.length > maxLength) return `This is longer than ${maxLength}.`;
  if (typeof value !== "number") return undefined;
  if (type === "integer" && !Number.isInteger(value)) return "This is not a whole number.";
  if (value <= exclusiveMinimum) return `This must be more than ${exclusiveMinimum}.`;
  if (value < minimum) return `This must be at least ${minimum}.`;
  return value > maximum ? `This must be at most ${maximum}.` : undefined;
}

/** Missing properties and values out of bounds. It stands in for the server's check while a form cannot be sent. */
export function evidentProblems(schema: Schema, value: Json, path?: string): Problem[] {
  const message = boundProblem(schema, value);
  if (message) return [{ path, message }];
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [];
  const parts = new Map(Object.entries(value));
  return Object.entries(schema.properties ?? {}).flatMap(([name, part]) => {
    const inner = path === undefined ? name : `${path}.${name}`;
    const given = parts.get(name);
    if (given !== undefined) return evidentProblems(part, given, inner);
    return schema.required?.includes(name) ? [{ path: inner, message: "This is required." }] : [];
  });
}

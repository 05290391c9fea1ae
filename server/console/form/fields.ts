import { type Json, type JsonObject, MillraceError, type Problem } from "millrace/client";
import { describeRounding, isRounded } from "../../../sdk/expression/rounding.js";
import { findRoundedNumber, roundingProblem } from "../../../sdk/format/json-numbers.js";
import { blankValue, initialValue, type SampledSchema } from "../../../sdk/format/sample.js";

/** One property of an object's JSON Schema, as a control. What no simpler control can hold is edited as JSON. */
export interface Field {
  readonly name: string;
  readonly kind: "text" | "number" | "choice" | "json";
  readonly isRequired: boolean;
  readonly hint: string;
  readonly description?: string;
  readonly choices?: readonly Json[];
  /** What the control holds at first. */
  readonly initial?: Json;
}

/** What each control holds, by its field's name. An empty one is left out of the value. */
export type Texts = ReadonlyMap<string, string>;

interface Schema extends SampledSchema {
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly enum?: readonly Json[];
  readonly description?: string;
  readonly format?: string;
}

export const prettyJson = (value: Json | undefined): string => JSON.stringify(value, null, 2) ?? "";

function fieldOf(name: string, schema: Schema, isRequired: boolean): Field {
  const { type, description } = schema;
  const field = { name, isRequired, description, initial: initialValue(schema) };
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
  if (choices) return { ...field, kind: "choice", hint: type === "boolean" ? type : "choice", choices };
  if (type === "string") return { ...field, kind: "text", hint: schema.format ?? "text" };
  if (type === "number" || type === "integer") return { ...field, kind: "number", hint: type };
  const initial = field.initial ?? (isRequired ? blankValue(schema) : undefined);
  return { ...field, kind: "json", hint: "JSON", initial };
}

/** None unless the schema is that of an object with named properties. */
export function fieldsOf({ properties = {}, required = [] }: Schema): Field[] {
  return Object.entries(properties).map(([name, schema]) => fieldOf(name, schema, required.includes(name)));
}

export function textOf({ kind }: Field, value: Json | undefined): string {
  return kind === "text" && typeof value === "string" ? value : prettyJson(value);
}

export function badInput(problems: readonly Problem[]): MillraceError {
  return new MillraceError("BAD_INPUT", problems.map(({ message }) => message).join(" "), { problems });
}

export function parseJson(text: string, path?: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw badInput([{ path, message: `This is not JSON: ${(error as Error).message}.` }]);
  }
  const rounded = findRoundedNumber(text);
  if (rounded) throw badInput([{ path, message: roundingProblem(rounded).message }]);
  return value;
}

function parseField({ kind, name }: Field, text: string): Json {
  if (kind === "text") return text;
  if (kind !== "number") return parseJson(text, name);
  // `Number` also reads hexadecimal and the like, which `parseFloat` does not.
  const number = Number.parseFloat(text);
  if (number !== Number(text)) throw badInput([{ path: name, message: "This is not a number." }]);
  if (isRounded(text.trim())) throw badInput([{ path: name, message: describeRounding("This", text) }]);
  return number;
}

/** Throws for a text that cannot be read. Whether the value fits the schema is for the server to say. */
export function valueFrom(fields: readonly Field[], texts: Texts): JsonObject {
  const entries = fields.flatMap((field) => {
    const text = texts.get(field.name) ?? "";
    const isEmpty = (field.kind === "text" ? text : text.trim()) === "";
    return isEmpty ? [] : [[field.name, parseField(field, text)]];
  });
  return Object.fromEntries(entries);
}

/** The texts that give exactly this value. Throws if the controls would lose or change some of it. */
export function textsFrom(fields: readonly Field[], value: Json): Texts {
  const refuse = (what: string): never => {
    throw badInput([{ message: `The form cannot hold ${what}, so this stays JSON.` }]);
  };
  if (typeof value !== "object" || value === null || Array.isArray(value)) return refuse("such a value");
  const entries = Object.entries(value).map(([name, part]): [string, string] => {
    const field = fields.find((field) => field.name === name);
    return field && canHold(field, part) ? [name, textOf(field, part)] : refuse(`this "${name}"`);
  });
  return new Map(entries);
}

function canHold({ kind, choices }: Field, value: Json): boolean {
  if (kind === "text") return typeof value === "string" && /^[^\r\n]+$/.test(value);
  if (kind === "number") return typeof value === "number";
  return choices?.includes(value) ?? true;
}

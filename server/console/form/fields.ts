import { type Json, type JsonObject, MillraceError, type Problem } from "millrace/client";
import { describeRounding, isRounded } from "../../../sdk/expression/rounding.js";
import { findRoundedNumber, roundingProblem } from "../../../sdk/format/json-numbers.js";
import { blankValue, initialValue } from "../../../sdk/format/sample.js";
import { evidentProblems, membersOf, type Schema } from "./schema.js";

/** One property of an object's JSON Schema, as a control. What no simpler control can hold is edited as JSON. */
export interface Field {
  readonly name: string;
  readonly kind: "text" | "number" | "choice" | "json";
  readonly isRequired: boolean;
  /** Whether an empty control stands for null. Otherwise it is left out. */
  readonly isNullIfEmpty: boolean;
  readonly schema: Schema;
  readonly hint: string;
  readonly description?: string;
  readonly choices?: readonly Json[];
  /** What the control holds at first. */
  readonly initial?: Json;
}

/** What each control holds, by its field's name. */
export type Texts = ReadonlyMap<string, string>;

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export const prettyJson = (value: Json | undefined): string => JSON.stringify(value, null, 2) ?? "";

function choicesOf({ type, enum: listed, const: fixed }: Schema): readonly Json[] | undefined {
  if (fixed !== undefined) return [fixed as Json];
  return listed ?? (type === "boolean" ? [true, false] : type === "null" ? [null] : undefined);
}

function fieldOf(name: string, whole: Schema, isRequired: boolean): Field {
  const members = membersOf(whole);
  const [only, ...others] = members.filter(({ type }) => type !== "null");
  const schema = only && others.length === 0 ? only : whole;
  const isNullable = members.some(({ type }) => type === "null");
  const initial = initialValue(whole);
  const description = whole.description ?? schema.description;
  const field = { name, isRequired, description, initial, schema: whole, isNullIfEmpty: false };
  const choices = members.map(choicesOf);
  if (choices.every((each) => each !== undefined))
    return {
      ...field,
      kind: "choice",
      hint: schema.type === "boolean" ? "boolean" : "choice",
      choices: choices.flat(),
    };
  const { type, format = "text" } = schema;
  if (type !== "string" && type !== "number" && type !== "integer")
    return {
      ...field,
      kind: "json",
      hint: "JSON",
      initial: initial ?? (isRequired ? blankValue(whole) : undefined),
    };
  return {
    ...field,
    ...(type === "string" ? { kind: "text", hint: format } : { kind: "number", hint: type }),
    schema,
    isNullIfEmpty: isNullable && (isRequired || (whole.default ?? null) !== null),
  };
}

/** None unless the schema is that of an object with named properties. */
export function fieldsOf({ properties = {}, required = [] }: Schema): Field[] {
  return Object.entries(properties).map(([name, schema]) => fieldOf(name, schema, required.includes(name)));
}

export function textOf({ kind }: Field, value: Json | undefined): string {
  if (value === null && (kind === "text" || kind === "number")) return "";
  return kind === "text" && typeof value === "string" ? value : prettyJson(value);
}

/** The problems of a value that was refused. Any other error has none. */
export function problemsOf(error: unknown): readonly Problem[] {
  return error instanceof MillraceError ? error.problems : [];
}

function badInput(problems: readonly Problem[]): MillraceError {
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
  if (!DECIMAL.test(text.trim())) throw badInput([{ path: name, message: "This is not a number." }]);
  if (isRounded(text.trim())) throw badInput([{ path: name, message: describeRounding("This", text) }]);
  return Number(text);
}

/** Throws if a text cannot be read, with the problems of all fields. Otherwise the server checks the value. */
export function valueFrom(fields: readonly Field[], texts: Texts): JsonObject {
  const entries: [string, Json][] = [];
  const problems: Problem[] = [];
  let isReadable = true;
  for (const field of fields) {
    const { name, kind, schema, isRequired, isNullIfEmpty } = field;
    const text = texts.get(name) ?? "";
    if ((kind === "text" ? text : text.trim()) === "") {
      if (isNullIfEmpty) entries.push([name, null]);
      else if (isRequired) problems.push({ path: name, message: "This is required." });
      continue;
    }
    try {
      const value = parseField(field, text);
      entries.push([name, value]);
      problems.push(...evidentProblems(schema, value, name));
    } catch (error) {
      isReadable = false;
      problems.push(...problemsOf(error));
    }
  }
  if (!isReadable) throw badInput(problems);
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

function canHold({ kind, choices, isNullIfEmpty }: Field, value: Json): boolean {
  if (value === null && isNullIfEmpty) return true;
  if (kind === "text") return typeof value === "string" && /^[^\r]+$/.test(value);
  if (kind === "number") return typeof value === "number";
  return choices?.includes(value) ?? true;
}

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type Json, type JsonText, parseJson, stringifyJson } from "../../../sdk/format/json.js";
import { describeProblem, hideDataKeys } from "../../../sdk/format/problem.js";
import { checkSchema } from "../../../sdk/format/schema.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { describeFailure } from "../../nodes/failure.js";
import { digest } from "../../store/digest.js";
import { inEmptyContext } from "./empty-context.js";
import { requireJson } from "./errors.js";

const SHOWN_PROBLEMS = 10;
const LISTED_PROBLEMS = 1000;
const SCHEMA_TIMEOUT_MS = 30_000;

export const EMPTY_INPUT = "{}" as JsonText;

type Checked = Awaited<ReturnType<typeof checkSchema>>;

export function digestOfKey(key: string | undefined): string | null {
  if (key === "") throw new MillraceError("BAD_INPUT", "An idempotency key must not be empty.");
  return key === undefined ? null : digest(key);
}

/** Runs the schema. It is the user's code, which may throw or never answer. */
async function runSchema(schema: StandardSchemaV1, data: JsonText | undefined): Promise<Checked> {
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Checked>((resolve, reject) => {
      timer = setTimeout(reject, SCHEMA_TIMEOUT_MS, `it did not answer within ${SCHEMA_TIMEOUT_MS / 1000} s`);
      const value = data === undefined ? undefined : parseJson(data);
      inEmptyContext(() => checkSchema(schema, value)).then(resolve, reject);
    });
  } catch (error) {
    return { problems: [{ message: `the schema failed: ${describeFailure(error, "").message}` }] };
  } finally {
    clearTimeout(timer);
  }
}

function requireValue(checked: Checked, what: string, maxBytes: number): JsonText {
  if ("value" in checked) return requireJson(what, checked.value, maxBytes);
  const shown = checked.problems.slice(0, SHOWN_PROBLEMS).map(describeProblem);
  if (checked.problems.length > shown.length)
    shown.push(`and ${checked.problems.length - shown.length} more`);
  const problems = checked.problems.slice(0, LISTED_PROBLEMS);
  throw new MillraceError("BAD_INPUT", `${what} does not fit its schema: ${shown.join("; ")}`, { problems });
}

/** The schema's output for the data. `what` begins the sentence: "The input". */
export async function parseWith(
  schema: StandardSchemaV1,
  what: string,
  data: JsonText | undefined,
  maxBytes: number,
): Promise<JsonText> {
  return requireValue(await runSchema(schema, data), what, maxBytes);
}

/** The schema's output for no input: its default, else its output for `{}`, else null if the input is optional. */
export async function parseOmittedInput(schema: StandardSchemaV1, maxBytes: number): Promise<JsonText> {
  const omitted = await runSchema(schema, undefined);
  const hasDefault = "value" in omitted && omitted.value !== undefined;
  const empty = hasDefault ? omitted : await runSchema(schema, EMPTY_INPUT);
  return requireValue("value" in omitted && "problems" in empty ? omitted : empty, "The input", maxBytes);
}

/** A schema's messages can quote the value, and some errors reach logs and tokens. This names only the paths. */
export function placesOf({ problems }: MillraceError): string {
  const paths = [...new Set(problems.flatMap(({ path }) => (path ? [hideDataKeys(path)] : [])))];
  return paths.length > 0 ? ` at ${paths.slice(0, SHOWN_PROBLEMS).join(", ")}` : "";
}

/** The refusal of an input that came from a payload. */
export function withoutValues(refusal: MillraceError): MillraceError {
  if (refusal.code !== "BAD_INPUT" || refusal.problems.length === 0) return refusal;
  return new MillraceError("BAD_INPUT", `The input does not fit its schema${placesOf(refusal)}`);
}

/** The schema's output for a signal's stored data, in which null also stands for no data. */
export function parseStoredSignal(schema: StandardSchemaV1, sent: Json, maxBytes: number): Promise<JsonText> {
  const parse = (data: JsonText | undefined): Promise<JsonText> =>
    parseWith(schema, "The signal's data", data, maxBytes);
  const parsed = parse(stringifyJson(sent));
  return sent === null ? parsed.catch(() => parse(undefined)) : parsed;
}

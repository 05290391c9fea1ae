import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { core } from "zod";
import type { Problem } from "./definition.js";
import { isLargerThan, type JsonObject } from "./json.js";
import { MAX_PROBLEMS } from "./limits.js";
import { formatPath } from "./problem.js";

/** The size from which a list of all problems could exhaust the heap. */
const LARGE_VALUE = 50_000;

/** The standard has no way to limit the number of problems, so for a large value a Zod 4 schema is run directly. */
async function validateLarge(
  schema: core.$ZodType,
  value: unknown,
): Promise<StandardSchemaV1.Result<unknown>> {
  const context = { async: true, abortEarly: true };
  const result = await schema._zod.run({ value, issues: [] }, context);
  if (result.issues.length === 0) return { value: result.value };
  const first = result.issues.slice(0, MAX_PROBLEMS);
  return { issues: first.map((issue) => core.util.finalizeIssue(issue, context, core.config())) };
}

/** Returns the value as the schema parsed it, or its problems. */
export async function checkSchema(
  schema: StandardSchemaV1,
  value: unknown,
): Promise<{ value: unknown } | { problems: Problem[] }> {
  const result = await (schema instanceof core.$ZodType && isLargerThan(value, LARGE_VALUE)
    ? validateLarge(schema, value)
    : schema["~standard"].validate(value));
  return result.issues ? { problems: problemsOf(result.issues) } : { value: result.value };
}

export function problemsOf(issues: readonly StandardSchemaV1.Issue[]): Problem[] {
  // Array.from, since a library's lists may be subclasses that `map` cannot construct.
  return Array.from(issues, ({ message, path = [] }): Problem => {
    const keys = Array.from(path, (step) => (typeof step === "object" ? step.key : step));
    return keys.length > 0 ? { message, path: formatPath(keys) } : { message };
  });
}

/** Returns the JSON Schema of what a schema accepts, or `{}` if its library cannot produce one. */
export function jsonSchemaOf(schema: StandardSchemaV1): JsonObject {
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    // Without this option, Zod would throw for the whole schema if it cannot describe one field.
    const described = jsonSchema?.input({
      target: "draft-2020-12",
      libraryOptions: { unrepresentable: "any" },
    });
    // JSON Schema has no keyword for a value that may be absent as a whole, and the standard does not say.
    const isOptional =
      (described?.type ?? described?.$ref) !== undefined &&
      (schema as { _zod?: { optin?: string } })._zod?.optin !== undefined;
    return JSON.parse(JSON.stringify({ ...described, ...(isOptional && { "x-optional": true }) }));
  } catch {
    // By the standard, a library throws when it cannot produce a JSON Schema.
    return {};
  }
}

import { EvaluationError } from "../../sdk/expression/index.js";
import { kindOf } from "../../sdk/expression/values.js";
import { isRecord, type Json, type JsonObject, parseJson } from "../../sdk/format/json.js";
import { encodePayload } from "../../sdk/format/payload.js";

type Draft = Record<string, unknown>;

/** Sets each field, at the path that its dots spell, in a copy of `base`. */
export function withNestedFields(
  base: Json,
  fields: Iterable<readonly [name: string, value: unknown]>,
): Draft {
  const root = draftOf(fieldsOf(base, "payload"));
  for (const [name, value] of fields) {
    const path = name.split(".");
    const last = path.pop() as string;
    let holder = root;
    for (const key of path) holder = holder[key] = draftOf(holder[key]);
    holder[last] = value;
  }
  return root;
}

/** The payload with the fields of a function's result added. */
export function withFieldsOf(payload: Json, result: unknown, maxBytes: number): JsonObject {
  const added = parseJson(encodePayload(result, maxBytes));
  return { ...fieldsOf(payload, "payload"), ...fieldsOf(added, "result") };
}

function fieldsOf(value: Json, role: string): JsonObject {
  if (value === null || isRecord(value)) return (value ?? {}) as JsonObject;
  throw new EvaluationError(`Cannot add fields, because the ${role} is ${kindOf(value)} and not an object`);
}

/** A draft has no prototype, which marks it as ours to change and makes `__proto__` an ordinary key. */
function draftOf(value: unknown): Draft {
  if (!isRecord(value)) return Object.create(null);
  return Object.getPrototypeOf(value) === null ? value : Object.assign(Object.create(null), value);
}

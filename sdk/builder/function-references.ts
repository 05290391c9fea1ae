import type { WorkflowFunction } from "../format/workflow.js";

/**
 * Copies `value`, leaving out `undefined` fields and moving each function into `functions`. A function is named
 * by `name` and its path, never by its source, so that a workflow keeps its version when the code is fixed.
 */
export function withReferences(
  value: unknown,
  name: string,
  functions: Map<string, WorkflowFunction>,
): unknown {
  if (typeof value === "function") {
    functions.set(name, value as WorkflowFunction);
    return { $fn: name };
  }
  const copy = (member: unknown, key: string | number): unknown =>
    withReferences(member, `${name}/${String(key).replace(/[\\/]/g, "\\$&")}`, functions);
  if (Array.isArray(value)) return value.map(copy);
  // Any other object that is not plain is kept unchanged, for the validator to check.
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  const fields = Object.entries(value as object).filter(([, member]) => member !== undefined);
  return Object.fromEntries(fields.map(([key, member]) => [key, copy(member, key)]));
}

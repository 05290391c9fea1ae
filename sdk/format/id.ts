import { MAX_ID_LENGTH } from "./limits.js";
import { quote } from "./problem.js";

/**
 * Returns the problem with a name, if any. It is stored in a text column, which cannot hold NUL or a lone surrogate.
 */
export function nameFault(name: string): string | undefined {
  if (name.length > MAX_ID_LENGTH) return `is longer than the limit of ${MAX_ID_LENGTH} characters`;
  if (name.trim() === "") return "must not be blank";
  if (/[\0\p{Surrogate}]/u.test(name)) return "must not hold NUL or a lone surrogate";
  return undefined;
}

export function idFault(id: string): string | undefined {
  return nameFault(id) ?? (/[/\\]|\.\./.test(id) ? 'must not hold "/", "\\" or ".."' : undefined);
}

/** The problem with an id, if it has one. `what` begins the sentence: "The namespace". */
export function checkId(what: string, id: unknown): string | undefined {
  if (typeof id !== "string") return `${what} must be text`;
  const fault = idFault(id);
  return fault && `${what} ${quote(id)} ${fault}`;
}

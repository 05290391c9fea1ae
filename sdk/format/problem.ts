import { distance } from "fastest-levenshtein";
import type { Problem } from "./definition.js";
import { MAX_ID_LENGTH, MAX_PROBLEMS } from "./limits.js";

const SHOWN_PROBLEMS = 50;
const SHOWN_CHARACTERS = 80;

export class InvalidWorkflowError extends Error {
  override readonly name: string = "InvalidWorkflowError";
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[], workflowId?: string) {
    const lines = problems.slice(0, SHOWN_PROBLEMS).map(describeProblem);
    if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
    const subject = workflowId === undefined ? "The workflow" : `Workflow ${quote(workflowId)}`;
    super([`${subject} is invalid:`, ...lines].join("\n  - "));
    this.problems = problems;
  }
}

/** Stops at `MAX_PROBLEMS`, so that a huge invalid definition is refused quickly. */
export function collectProblems(found: Iterable<Problem>): Problem[] {
  const problems: Problem[] = [];
  for (const problem of found) {
    if (problems.length === MAX_PROBLEMS)
      return [...problems, { message: "there are more problems than these" }];
    const { nodeId } = problem;
    problems.push(nodeId ? { ...problem, nodeId: shorten(nodeId, MAX_ID_LENGTH) } : problem);
  }
  return problems;
}

/** One line, such as `node "late", config.condition: is required`. */
export function describeProblem({ message, nodeId, path }: Problem): string {
  const place = [typeof nodeId === "string" && `node ${quote(nodeId)}`, path].filter(Boolean).join(", ");
  return (place ? `${place}: ${message}` : message).replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
}

/** Quotes a user's text for use in an error message. */
export function quote(text: string): string {
  return JSON.stringify(shorten(text));
}

export function shorten(text: string, length: number = SHOWN_CHARACTERS): string {
  return text.length > length ? `${text.slice(0, length)}...` : text;
}

export function pastLimit(size: number, what: string, limit: number): string {
  return `has ${size.toLocaleString("en-US")} ${what}, and the limit is ${limit.toLocaleString("en-US")}`;
}

/** As JavaScript would write it: `orders[3].sku`, `headers["Content-Type"]`. */
export function formatPath(keys: readonly PropertyKey[]): string {
  const steps = keys.map((key) => {
    if (typeof key !== "string") return `[${String(key)}]`;
    return key.length <= SHOWN_CHARACTERS && /^[\p{L}_$][\p{L}\p{N}_$]*$/u.test(key)
      ? `.${key}`
      : `[${quote(key)}]`;
  });
  return steps.join("").replace(/^\./, "");
}

/**
 * Replaces with `*` each key of a formatted path that looks like data, such as an address or a card number. A field's
 * name is taken to be up to 40 letters, `_`, `$` and `-`, with at most two digits.
 */
export function hideDataKeys(path: string): string {
  return path.replace(/\["(?:[^"\\]|\\.)*"\]|\[\d+\]|[^.[]+/g, (step) => {
    if (/^\[\d+\]$/.test(step)) return step;
    const key = step.replace(/^\["|"\]$/g, "");
    if (key.length <= 40 && /^[\p{L}_$][\p{L}_$-]*(?:\d[\p{L}_$-]*){0,2}$/u.test(key)) return step;
    return step.startsWith("[") ? "[*]" : "*";
  });
}

/** Returns the end of a message that suggests the most similar of `names`, or an empty string if none is similar. */
export function didYouMean(name: string, names: Iterable<string>): string {
  if (name.length > SHOWN_CHARACTERS) return "";
  let nearest = { name: "", edits: Number.POSITIVE_INFINITY };
  for (const candidate of names) {
    if (candidate.length > SHOWN_CHARACTERS) continue;
    const edits = editsBetween(name.toLowerCase(), candidate.toLowerCase());
    if (edits < nearest.edits) nearest = { name: candidate, edits };
  }
  return nearest.name === "" ? "" : `; did you mean ${quote(nearest.name)}?`;
}

/**
 * Returns the edit distance, or Infinity unless a typo is plausible: a few wrong letters, or a missing or extra part.
 */
function editsBetween(written: string, known: string): number {
  const edits = distance(written, known);
  const shorter = Math.min(written.length, known.length);
  const isPart =
    shorter >= 4 && (known.startsWith(written) || known.endsWith(written) || written.startsWith(known));
  const isTypo = edits < shorter && edits <= Math.max(2, known.length / 3);
  return isPart || isTypo ? edits : Number.POSITIVE_INFINITY;
}

/** Returns the end of the message for an unknown name. It suggests the most similar of `names`, or else lists them. */
export function offer(name: string, names: readonly string[]): string {
  return didYouMean(name, names) || `; expected ${oneOf(names.map(quote))}`;
}

export function oneOf(choices: readonly string[]): string {
  const shown = choices.length > 25 ? [...choices.slice(0, 24), `${choices.length - 24} others`] : choices;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} or ${shown.at(-1)}`;
}

import { distance } from "fastest-levenshtein";
import type { Problem } from "./definition.js";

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

/** One line, such as `node "late", config.condition: is required`. */
export function describeProblem({ message, nodeId, path }: Problem): string {
  const place = [typeof nodeId === "string" && `node ${quote(nodeId)}`, path].filter(Boolean).join(", ");
  return (place ? `${place}: ${message}` : message).replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
}

/** Someone's text, made fit to stand in a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text);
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

/** The end of a sentence that offers the nearest of `names`, or nothing when none is near. */
export function didYouMean(name: string, names: Iterable<string>): string {
  const written = name.toLowerCase();
  let nearest: string | undefined;
  let least = Number.POSITIVE_INFINITY;
  for (const candidate of names) {
    const known = candidate.toLowerCase();
    const tolerance = Math.max(2, Math.floor(known.length / 3));
    const shorter = Math.min(written.length, known.length);
    const isPart =
      shorter >= 4 && (known.startsWith(written) || written.startsWith(known) || known.endsWith(written));
    if (!isPart && Math.abs(written.length - known.length) > tolerance) continue;
    const edits = isPart ? Math.abs(written.length - known.length) : distance(written, known);
    if (edits < least && (isPart || (edits <= tolerance && edits < shorter)))
      [nearest, least] = [candidate, edits];
  }
  return nearest === undefined ? "" : `; did you mean ${quote(nearest)}?`;
}

/** The end of a sentence about a name that is none of `names`: the nearest, or else all of them. */
export function offer(name: string, names: readonly string[]): string {
  return didYouMean(name, names) || `; expected ${oneOf(names.map(quote))}`;
}

export function oneOf(choices: readonly string[]): string {
  const shown = choices.length > 25 ? [...choices.slice(0, 24), `${choices.length - 24} others`] : choices;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} or ${shown.at(-1)}`;
}

import { fileURLToPath } from "node:url";
import type { Problem } from "../format/definition.js";
import { InvalidWorkflowError } from "../format/problem.js";

/** Where the author called the builder. V8 formats `stack` only if it is read. */
export interface CallSite {
  readonly stack?: string;
}

export interface Mistake extends Problem {
  readonly site: CallSite;
}

/** Captures the stack, starting at the caller of `callee`. */
export function callSite(callee: (...args: never[]) => unknown): CallSite {
  const site = {};
  Error.captureStackTrace(site, callee);
  return site;
}

function frames({ stack = "" }: CallSite): string[] {
  return stack.split("\n").slice(1);
}

/** `file:line:column`, from a frame such as `at build (file:///app/order.ts:12:8)`. */
function location(site: CallSite): string | undefined {
  const [, named, bare] = /^\s*at (?:.*? \((.+:\d+:\d+)\)|(.+:\d+:\d+))$/.exec(frames(site)[0] ?? "") ?? [];
  const place = named ?? bare;
  return place?.startsWith("file:") ? fileURLToPath(place) : place;
}

/**
 * Creates an error in which each problem names its line. It has the first problem's stack, for editors and test
 * runners.
 */
export function invalidWorkflow(workflowId: string, mistakes: readonly Mistake[]): InvalidWorkflowError {
  const problems = mistakes.map(({ site, ...problem }): Problem => {
    const place = location(site);
    return place ? { ...problem, message: `${problem.message} (at ${place})` } : problem;
  });
  const error = new InvalidWorkflowError(problems, String(workflowId));
  error.stack = [String(error), ...frames(mistakes[0]?.site ?? {})].join("\n");
  return error;
}

import type { Problem } from "../../../sdk/format/definition.js";
import { describeProblem } from "../../../sdk/format/problem.js";
import { visible } from "./output.js";

/** An error as a message for a person, with no stack unless `MILLRACE_DEBUG` asks for it. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return visible(String(error));
  const { message, stack, problems = [] } = error as Error & { problems?: readonly Problem[] };
  const untold = problems.filter((problem) => !message.includes(problem.message));
  const heading = process.env.MILLRACE_DEBUG && stack ? stack : message;
  return visible([heading, ...untold.map(describeProblem)].join("\n  - "));
}

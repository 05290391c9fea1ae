import type { JsonText } from "../../../sdk/format/json.js";
import { encodePayload, PayloadError } from "../../../sdk/format/payload.js";
import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import { didYouMean, quote } from "../../../sdk/format/problem.js";
import { ownIdOf } from "../../../sdk/format/renames.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { describeFailure } from "../../nodes/failure.js";
import {
  describeDatabaseError,
  isDiskFull,
  isOutage,
  withoutParameters,
} from "../../store/database-error.js";

export function engineClosed(): MillraceError {
  return new MillraceError("UNAVAILABLE", "The engine has been closed.");
}

/** It also finds a node by a former id that the workflow's `renamed` names. */
export function requireNode(plan: Plan, nodeId: string): PlanNode {
  const find = (wanted: string): PlanNode | undefined => plan.order.find(({ id }) => id === wanted);
  const node = find(nodeId) ?? find(ownIdOf(plan.definition, undefined, nodeId));
  if (node) return node;
  const hint =
    didYouMean(
      nodeId,
      plan.order.map(({ id }) => id),
    ) || ".";
  throw new MillraceError(
    "NOT_FOUND",
    `Workflow ${quote(plan.definition.workflowId)} has no node ${quote(nodeId)}${hint}`,
  );
}

/** What a caller sent, as JSON. `what` begins the sentence: "The input". */
export function requireJson(what: string, value: unknown, maxBytes: number): JsonText {
  try {
    return encodePayload(value, maxBytes);
  } catch (error) {
    // Any other error is from the value's own `toJSON` or getter.
    const { message } = describeFailure(error, "");
    const code = error instanceof PayloadError && error.tooLarge ? "TOO_LARGE" : "BAD_INPUT";
    throw new MillraceError(code, `${what} is refused: ${message}`, { problems: [{ message }] });
  }
}

/** The error to throw to a caller. An outage becomes `UNAVAILABLE`, and SQL parameters are removed. */
export function forCaller(error: unknown): unknown {
  if (error instanceof MillraceError || !isOutage(error)) return withoutParameters(error);
  const cause = new Error(describeDatabaseError(error));
  const message = isDiskFull(error)
    ? cause.message
    : "The database is unavailable, and this may or may not have taken effect. Try again.";
  return new MillraceError("UNAVAILABLE", message, { cause });
}

/** For a `catch`: returns a refusal, and throws any other error. */
export function asRefusal(error: unknown): MillraceError {
  if (error instanceof MillraceError) return error;
  throw error;
}

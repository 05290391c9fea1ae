import type { Failure } from "../../../sdk/client/model.js";
import { ERROR_PORT, type RetryPolicy } from "../../../sdk/format/plan.js";
import { withFailure } from "../../nodes/failure.js";
import type { Emission, Message } from "../../nodes/message.js";
import type { NodeRunner } from "./node-runner.js";

const DEEPEST_CAUSE = 20;

/** What a thrown value says of itself. */
export interface Traits {
  /** Its name and those of its causes. */
  readonly names: readonly string[];
  readonly retryable: boolean;
  readonly escalates: boolean;
}

export function traitsOf(thrown: unknown): Traits {
  const names: string[] = [];
  try {
    const error = Object(thrown);
    for (
      let cause = error, depth = 0;
      cause instanceof Object && depth < DEEPEST_CAUSE;
      cause = cause.cause, depth++
    ) {
      // A subclass of Error is named "Error" unless it says otherwise, so its class counts as a name too.
      names.push(cause.name, cause.constructor?.name);
    }
    return { names, retryable: error.retryable !== false, escalates: error.escalates === true };
  } catch {
    // Anything can be thrown, even a value that throws when it is read.
    return { names, retryable: true, escalates: false };
  }
}

/** How long to wait before the next attempt, or undefined if there is none. */
export function backoffMs(
  retry: RetryPolicy | undefined,
  traits: Traits,
  attempt: number,
): number | undefined {
  if (!retry || attempt >= retry.maxAttempts || !traits.retryable || traits.escalates) return undefined;
  const isListed = (list: readonly string[]): boolean => traits.names.some((name) => list.includes(name));
  if (retry.noRetryOn && isListed(retry.noRetryOn)) return undefined;
  if (retry.retryOn?.length && !isListed(retry.retryOn)) return undefined;
  const longest = Math.min(retry.backoffMs * 2 ** Math.min(attempt - 1, 64), retry.maxBackoffMs);
  return Math.ceil(longest * (0.5 + Math.random() / 2));
}

/**
 * Applies `onError` and the failure budget to a message that is out of attempts. Gives what goes out in its
 * place, or undefined if the node has failed.
 */
export function giveUp(
  runner: NodeRunner,
  message: Message,
  { failure, attempts, escalates }: { failure: Failure; attempts: number; escalates: boolean },
): readonly Emission[] | undefined {
  const { onError, failureBudget } = runner.node.policy;
  const { now } = runner.run;
  if (onError === "FAIL" || escalates) {
    runner.fail("FAILURE", failure, escalates);
    return undefined;
  }
  if (failureBudget) {
    const { maxFailures, windowMs } = failureBudget;
    const before = runner.head.setAside ?? { count: 0, times: [] };
    const times =
      windowMs === undefined ? [] : [...before.times.filter((time) => time > now - windowMs), now];
    const count = windowMs === undefined ? before.count + 1 : times.length;
    if (count > maxFailures) {
      const span = windowMs === undefined ? "" : ` within ${windowMs} ms`;
      const reason = `More than ${maxFailures} messages failed${span}, which is past the failure budget. The last: ${failure.message}`;
      runner.fail("FAILURE", { ...failure, name: "FailureBudgetExceeded", message: reason });
      return undefined;
    }
    runner.head.setAside = { count, times };
  }
  return onError === "ROUTE"
    ? [{ port: ERROR_PORT, message: withFailure(message, failure, attempts, now) }]
    : [];
}

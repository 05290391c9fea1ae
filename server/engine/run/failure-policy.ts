import { MAX_DURATION_MS } from "../../../sdk/format/limits.js";
import { ERROR_PORT, type RetryPolicy } from "../../../sdk/format/plan.js";
import { DEFAULT_RETRY } from "../../../sdk/format/planner.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import { fieldOf, matchesAny, retryAfterOf, withFailure } from "../../nodes/failure.js";
import type { Emission, RawMessage } from "../../nodes/message.js";
import { BUDGET_EXCEEDED } from "../journal/head.js";
import type { NodeContext } from "./run-context.js";

/** What a thrown value says about how it should be handled. */
export interface Traits {
  readonly retryable: boolean;
  readonly escalates: boolean;
  readonly retryAfterMs: number;
  /** Whether `retryAfterMs` is the delay, and not only the least that it may be. */
  readonly setsDelay: boolean;
}

export function traitsOf(thrown: unknown): Traits {
  return {
    retryable: fieldOf(thrown, "retryable") !== false,
    escalates: fieldOf(thrown, "escalates") === true,
    retryAfterMs: retryAfterOf(thrown),
    setsDelay: fieldOf(thrown, "setsDelay") === true,
  };
}

/** How long to wait before the next attempt, or undefined if there is none. */
export function backoffMs(
  policy: RetryPolicy | undefined,
  failure: StoredFailure,
  traits: Traits,
  attempt: number,
): number | undefined {
  const retry = policy ?? (traits.setsDelay ? DEFAULT_RETRY : undefined);
  if (!retry || attempt >= retry.maxAttempts || !traits.retryable || traits.escalates) return undefined;
  if (retry.noRetryOn && matchesAny(failure, retry.noRetryOn)) return undefined;
  if (retry.retryOn?.length && !matchesAny(failure, retry.retryOn)) return undefined;
  if (traits.setsDelay) return traits.retryAfterMs;
  const longest = Math.min(retry.backoffMs * 2 ** Math.min(attempt - 1, 64), retry.maxBackoffMs);
  const delay = Math.max(longest * (0.5 + Math.random() / 2), traits.retryAfterMs);
  return Math.ceil(Math.min(delay, MAX_DURATION_MS));
}

/**
 * Applies `onError` and the failure budget to a message that is out of attempts. Returns what goes out in its
 * place, or undefined if the node has failed.
 */
export function applyOnError(
  runner: NodeContext,
  message: RawMessage,
  { failure, attempts, escalates }: { failure: StoredFailure; attempts: number; escalates: boolean },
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
      runner.fail("FAILURE", { ...failure, name: BUDGET_EXCEEDED, message: reason });
      return undefined;
    }
    runner.head.setAside = { count, times };
  }
  runner.markSetAside();
  if (onError === "ROUTE")
    return [{ port: ERROR_PORT, message: withFailure(message, failure, attempts, now) }];
  runner.head.dropped = (runner.head.dropped ?? 0) + 1;
  return [];
}

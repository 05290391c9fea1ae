import { describeFailure } from "../../nodes/failure.js";
import type { Emission } from "../../nodes/message.js";
import { toDateTime } from "../base/date-time.js";
import type { Attempt } from "./attempt.js";
import { applyOnError, backoffMs, traitsOf } from "./failure-policy.js";
import type { NodeContext } from "./run-context.js";

/** When to try again, or else what goes out in the message's place. With neither, the node has failed. */
interface AfterFailure {
  readonly retryAt?: number;
  readonly output?: readonly Emission[];
}

/** Records a failed attempt, and applies the node's `retry` and `onError` to it. */
export function recordFailure(
  runner: NodeContext,
  { delivery, message, attempt }: Attempt,
  error: unknown,
): AfterFailure {
  const { run, node } = runner;
  const failure = describeFailure(error, node.id);
  const traits = traitsOf(error);
  const backoff = backoffMs(node.policy.retry, failure, traits, attempt);
  const failed = { type: "AttemptFailed", messageId: message.envelope.id, attempt, failure } as const;
  run.host.telemetry.attemptFailed(run.record, failure, attempt);
  if (backoff !== undefined) {
    const retryAt = run.now + backoff;
    runner.record({ ...failed, retryAt: toDateTime(retryAt) });
    return { retryAt };
  }
  const output = applyOnError(runner, message, { failure, attempts: attempt, escalates: traits.escalates });
  const { state, lastChild } = delivery.state;
  // Only a retry past the failure budget runs the message again, and a loop's state may be large.
  const setAside = node.policy.failureBudget ? { position: delivery.position, state, lastChild } : {};
  runner.record({ ...failed, retryAt: null, setAside: output ? setAside : false });
  return { output };
}

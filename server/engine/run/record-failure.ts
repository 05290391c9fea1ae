import type { StoredFailure } from "../../../sdk/model/failure.js";
import { describeFailure } from "../../nodes/failure.js";
import { workOf } from "../../nodes/handler.js";
import type { Emission, RawMessage } from "../../nodes/message.js";
import { sharedIfLarge } from "../../payloads/payload.js";
import { toDateTime } from "../base/date-time.js";
import type { AttemptDetails, SetAside } from "../journal/entries.js";
import type { Attempt } from "./attempt.js";
import { applyOnError, backoffMs, traitsOf } from "./failure-policy.js";
import type { NodeContext } from "./run-context.js";
import type { SuspendingNode } from "./suspension.js";

/** When to try again, or else what goes out in the message's place. With neither, the node has failed. */
interface AfterFailure {
  readonly retryAt?: number;
  readonly output?: readonly Emission[];
}

interface Failed extends Pick<AttemptDetails, "hasLogs"> {
  readonly messageId: string;
  readonly input: RawMessage;
  readonly attempt: number;
  readonly failure: StoredFailure;
  /** What it takes to run the message again, if it is set aside. */
  readonly setAside: SetAside;
}

function outcomeOf({ retryAt, output }: AfterFailure): AttemptDetails["outcome"] {
  if (retryAt !== undefined) return "RETRIED";
  if (!output) return "FAILED";
  return output.length > 0 ? "SET_ASIDE" : "DROPPED";
}

export function writeFailure(
  runner: NodeContext,
  { input, hasLogs, setAside, ...event }: Failed,
  after: AfterFailure,
): void {
  const { retryAt = null, output } = after;
  runner.run.host.telemetry.attemptFailed(runner.run.record, event.failure, event.attempt);
  runner.recordAttempt({
    input: { ...input, payload: sharedIfLarge(input.payload) },
    hasLogs,
    outcome: outcomeOf(after),
  });
  runner.record({
    type: "AttemptFailed",
    ...event,
    retryAt: toDateTime(retryAt),
    setAside: retryAt === null ? (output ? setAside : false) : undefined,
  });
}

/** Records a failed attempt, and applies the node's `retry` and `onError` to it. */
export function recordFailure(runner: SuspendingNode, task: Attempt, error: unknown): AfterFailure {
  const { run, node, handler } = runner;
  const { delivery, message, attempt } = task;
  const failure = describeFailure(error, node.id);
  const traits = traitsOf(error);
  const backoff = backoffMs(node.policy.retry, failure, traits, attempt);
  const after =
    backoff === undefined
      ? { output: applyOnError(runner, message, { failure, attempts: attempt, escalates: traits.escalates }) }
      : { retryAt: run.now + backoff };
  const { state, lastChild } = delivery.state;
  writeFailure(
    runner,
    {
      messageId: message.envelope.id,
      attempt,
      failure,
      input: workOf(handler, message, task)?.message ?? message,
      hasLogs: task.logged && true,
      setAside: { position: delivery.position, state, lastChild },
    },
    after,
  );
  return after;
}

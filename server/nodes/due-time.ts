import { TIME_VARIABLES } from "../../sdk/expression/index.js";
import { type Duration, toMilliseconds } from "../../sdk/format/duration.js";
import type { Expression } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { toTime } from "../../sdk/format/time.js";
import type { NodeSetup, Task } from "./behaviour.js";
import { compileEvaluator } from "./evaluation.js";
import type { RawMessage } from "./message.js";
import { MessageView } from "./message-view.js";

/** Returns the time at which a message is due. A duration counts from `from`. */
type DueTime = (message: RawMessage, task: Task, from: number) => number;

// The values come from payloads, so these errors do not quote them.

/** A negative duration counts as zero. */
function durationOf(value: unknown): number {
  if (typeof value === "number" && Number.isFinite(value) && value < 0) return 0;
  try {
    if (typeof value === "number") return toMilliseconds(value);
    if (typeof value === "string") {
      const length = toMilliseconds(value.replace(/^-/, "") as Duration);
      return value.startsWith("-") ? 0 : length;
    }
  } catch {
    // Refused below.
  }
  throw new NonRetryableError(
    'The computed value is not a duration. Give milliseconds, or text such as "3d", up to 1,000 years',
  );
}

function timeOf(value: unknown): number {
  try {
    return toTime(value);
  } catch (error) {
    throw new NonRetryableError(`The computed value ${(error as Error).message}`);
  }
}

/** For a node that computes a duration or a time from each message. Undefined if it has neither. */
export function compileDueTime(
  duration: Expression | undefined,
  until: Expression | undefined,
  setup: NodeSetup,
): DueTime | undefined {
  const source = duration ?? until;
  if (source === undefined) return undefined;
  const evaluate = compileEvaluator(source, setup, TIME_VARIABLES);
  return (message, task, from) => {
    // A function's context has its own `now`.
    const value = evaluate(
      new MessageView(message),
      task,
      typeof source === "string" ? { now: task.now() } : undefined,
    );
    return duration === undefined ? timeOf(value) : from + durationOf(value);
  };
}

import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { DEFAULT_PORT } from "../../sdk/format/plan.js";
import type { NodeHandler, Outcome, Task, Work } from "./behaviour.js";
import type { Emission, RawMessage } from "./message.js";

export const NOTHING: readonly Emission[] = [];

/** A handler that touches nothing outside its execution. */
export function pureHandler(
  handle: (message: RawMessage, task: Task) => Outcome,
  concurrency: number = 1,
): NodeHandler {
  return { kind: "handler", effects: false, concurrency, handle };
}

export function send(message: RawMessage, port: string = DEFAULT_PORT): readonly Emission[] {
  return [{ port, message }];
}

export function workOf(handler: NodeHandler, message: RawMessage, task: Task): Work | undefined {
  return handler.workOf ? handler.workOf(message, task) : { key: task.key, message };
}

/** When a suspension that begins now runs out. */
export function expiryOf(timeoutSeconds: number | null, task: Task): number | null {
  return timeoutSeconds === null ? null : task.now() + secondsToMilliseconds(timeoutSeconds);
}

export function tooMuchOutput(limitBytes: number): Error {
  return new NonRetryableError(
    `One message made more output, metadata included, than the limit of ${Math.floor(limitBytes / 2 ** 20)} MiB.`,
  );
}

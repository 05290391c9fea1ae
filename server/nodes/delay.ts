import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileDueTime } from "./due-time.js";
import { pureHandler, send } from "./handler.js";

/** With `delayMs`, messages are due in order of arrival, so only the oldest needs a timer. */
export function delay(
  { delayMs = 0, serial, ...options }: NodeOptions<"DELAY">,
  setup: NodeSetup,
): NodeHandler {
  const computed = compileDueTime(options.duration, options.until, setup);
  return pureHandler((message, task) => {
    if (task.answer) return send(message);
    const until =
      computed?.(message, task, task.arrivedAt) ?? (serial ? task.now() : task.arrivedAt) + delayMs;
    return until <= task.now() ? send(message) : { waitFor: { kind: "timer", until } };
  });
}

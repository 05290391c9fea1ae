import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { NodeHandler } from "./behaviour.js";
import { pureHandler, send } from "./handler.js";

/** Messages come in order of arrival, so even when each has its own time, only the oldest needs a timer. */
export function delay({ delayMs, serial }: NodeOptions<"DELAY">): NodeHandler {
  return pureHandler((message, task) => {
    if (task.answer) return send(message);
    const until = (serial ? task.now() : task.arrivedAt) + delayMs;
    return until <= task.now() ? send(message) : { waitFor: { kind: "timer", until } };
  });
}

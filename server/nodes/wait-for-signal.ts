import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import type { Json } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { REJECTED_PORT, TIMED_OUT_PORT } from "../../sdk/format/node-types/wait-for-signal.js";
import type { NodeHandler, Outcome, Task } from "./behaviour.js";
import { NodeError } from "./failure.js";
import { expiryOf, NOTHING, pureHandler, send } from "./handler.js";
import { type RawMessage, readMetadata, replaceMetadata } from "./message.js";

export function waitForSignal(options: NodeOptions<"WAIT_FOR_SIGNAL">): NodeHandler {
  const { signal: name, timeoutSeconds, onTimeout, onReject, decisions = null, earlySignalSeconds } = options;

  function answered(message: RawMessage, decision: string, data: Json, by: string | null): RawMessage {
    // The sender of an earlier wait's signal must not pass for the sender of this one.
    const { "signal.by": _, ...kept } = readMetadata(message.envelope);
    const signal = { "signal.name": name, "signal.decision": decision, "signal.data": data };
    return replaceMetadata(message, { ...kept, ...signal, ...(by === null ? {} : { "signal.by": by }) });
  }

  function handle(message: RawMessage, task: Task): Outcome {
    const { answer } = task;
    if (answer?.kind === "expired") {
      if (onTimeout === "FAIL") {
        throw new NodeError("SignalTimeoutError", `No signal "${name}" came within ${timeoutSeconds} s`);
      }
      return send(
        answered(message, "timeout", null, null),
        onTimeout === "ROUTE" ? TIMED_OUT_PORT : undefined,
      );
    }
    if (answer?.kind !== "signal")
      return { waitFor: { kind: "wait", name, message, expiresAt: expiryOf(timeoutSeconds, task) } };

    const released = answered(message, answer.decision, answer.data, answer.by);
    if (answer.decision.toLowerCase() !== "reject") return send(released);
    if (onReject === "FAIL") {
      const sender = answer.by === null ? "" : ` by ${answer.by}`;
      throw new NodeError(
        "SignalRejectedError",
        `The message was rejected${sender}, with the signal "${name}"`,
      );
    }
    return onReject === "ROUTE" ? send(released, REJECTED_PORT) : NOTHING;
  }

  const keepMs = earlySignalSeconds === null ? null : secondsToMilliseconds(earlySignalSeconds);
  const signal = {
    name,
    decisions,
    failsOnTimeout: onTimeout === "FAIL",
    keepMs,
    keepsExpected: options.keepExpectedSignals,
  };
  return { ...pureHandler(handle, options.concurrency), signal };
}

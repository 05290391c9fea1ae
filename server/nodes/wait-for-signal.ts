import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { REJECTED_PORT, TIMED_OUT_PORT } from "../../sdk/format/node-types/wait-for-signal.js";
import { oneOf, quote } from "../../sdk/format/problem.js";
import type { NodeHandler, NodeSetup, Outcome, SuspendResult, Task } from "./behaviour.js";
import { compileDueTime } from "./due-time.js";
import { NodeError } from "./failure.js";
import { expiryOf, NOTHING, pureHandler, send } from "./handler.js";
import { type RawMessage, readMetadata, replaceMetadata } from "./message.js";

type Signal = Required<Omit<SuspendResult & { kind: "signal" }, "kind">>;
type WaitOptions = Omit<NodeOptions<"WAIT_FOR_SIGNAL">, "signal" | "onReject">;

function answered(
  message: RawMessage,
  { name, decision, data, by }: Omit<Signal, "name"> & { readonly name: string | null },
): RawMessage {
  // The sender of an earlier wait's signal must not pass for the sender of this one.
  const { "signal.by": _, ...kept } = readMetadata(message.envelope);
  const signal = { "signal.name": name, "signal.decision": decision, "signal.data": data };
  return replaceMetadata(message, { ...kept, ...signal, ...(by === null ? {} : { "signal.by": by }) });
}

/** `release` says where a message goes that has been given its signal. */
function waitHandler(
  names: readonly string[],
  options: WaitOptions,
  setup: NodeSetup,
  release: (message: RawMessage, signal: Signal) => Outcome,
): NodeHandler {
  const { timeoutSeconds, onTimeout, decisions = null, earlySignalSeconds } = options;
  const computed = compileDueTime(options.timeout, options.until, setup);
  const name = names[0] as string;

  function handle(message: RawMessage, task: Task): Outcome {
    const { answer } = task;
    if (answer?.kind === "signal") {
      const signal = { name, ...answer };
      return release(answered(message, signal), signal);
    }
    if (answer?.kind !== "expired") {
      const expiresAt = computed?.(message, task, task.now()) ?? expiryOf(timeoutSeconds, task);
      return { waitFor: { kind: "wait", message, expiresAt } };
    }
    if (onTimeout === "FAIL") {
      const limit = computed ? "in time" : `within ${timeoutSeconds} s`;
      throw new NodeError("SignalTimeoutError", `No signal ${oneOf(names.map(quote))} came ${limit}`);
    }
    // A race that timed out must not look as if the first of its signals had won.
    const awaited = setup.node.type === "WAIT_FOR_ANY" ? null : name;
    const timedOut = answered(message, { name: awaited, decision: "timeout", data: null, by: null });
    return send(timedOut, onTimeout === "ROUTE" ? TIMED_OUT_PORT : undefined);
  }

  const signal = {
    names,
    decisions,
    failsOnTimeout: onTimeout === "FAIL",
    keepMs: earlySignalSeconds === null ? null : secondsToMilliseconds(earlySignalSeconds),
    keepsExpected: options.keepExpectedSignals,
  };
  return { ...pureHandler(handle, options.concurrency), signal };
}

export function waitForSignal(
  { signal, onReject, ...options }: NodeOptions<"WAIT_FOR_SIGNAL">,
  setup: NodeSetup,
): NodeHandler {
  return waitHandler([signal], options, setup, (message, { decision, by }) => {
    if (decision.toLowerCase() !== "reject") return send(message);
    if (onReject === "FAIL") {
      const sender = by === null ? "" : ` by ${by}`;
      throw new NodeError(
        "SignalRejectedError",
        `The message was rejected${sender}, with the signal "${signal}"`,
      );
    }
    return onReject === "ROUTE" ? send(message, REJECTED_PORT) : NOTHING;
  });
}

export function waitForAny(
  { signals, ...options }: NodeOptions<"WAIT_FOR_ANY">,
  setup: NodeSetup,
): NodeHandler {
  return waitHandler(signals, options, setup, (message, { name }) => send(message, name));
}

import { z } from "zod";
import type { Problem } from "../definition.js";
import { DEFAULT_PORT, ERROR_PORT } from "../plan.js";
import { quote } from "../problem.js";
import { atMostOne, common, concurrent, nodeType, type Written } from "./node-type.js";
import { computedDuration, computedTime } from "./syntax.js";
import { listOf, name, port, seconds } from "./values.js";

export const REJECTED_PORT = "rejected";
export const TIMED_OUT_PORT = "timedOut";

const reaction = z.enum(["FAIL", "CONTINUE", "ROUTE"]).default("FAIL");
const timeoutSeconds = seconds.nullable().describe("How long a message waits. Null for no limit.");

const waiting = {
  ...common,
  timeout: computedDuration.optional(),
  until: computedTime.optional(),
  decisions: listOf(name, { atLeast: 1 }).optional().describe("The decisions allowed; any when absent."),
  ...concurrent(1),
  earlySignalSeconds: seconds
    .nullable()
    .default(600)
    .describe(
      "How long a signal that comes before its wait is kept. Null for as long as the execution lives.",
    ),
  keepExpectedSignals: z
    .boolean()
    .default(false)
    .describe(
      "Never expire an early signal that has an idempotency key, nor any other before the node's first wait.",
    ),
};

const checkTimeLimits = (config: Written): Problem[] =>
  atMostOne(config, ["timeoutSeconds", "timeout", "until"]);

export const waitForSignal = nodeType({
  description: "Holds each message until a signal releases or rejects it.",
  options: z.strictObject({
    signal: name.describe("The signal's name."),
    ...waiting,
    timeoutSeconds: timeoutSeconds.default(3600),
    onTimeout: reaction.describe(
      "Fail the message, release it with the decision `timeout`, or send it to the port `timedOut`.",
    ),
    onReject: reaction.describe("Fail the message, drop it, or send it to the port `rejected`."),
  }),
  ports: ({ onReject, onTimeout }) => ({
    named: [DEFAULT_PORT],
    setAside: [onReject === "ROUTE" && REJECTED_PORT, onTimeout === "ROUTE" && TIMED_OUT_PORT],
  }),
  check: checkTimeLimits,
  timeLimits: () => ({}),
});

/** The names that a wait of either type has in its options. */
export function signalNamesIn({ signal, signals }: Written): string[] {
  return (Array.isArray(signals) ? signals : [signal]).filter((each) => typeof each === "string");
}

export const waitForAny = nodeType({
  description:
    "Holds each message until one of several signals comes, and emits it on the port of that name.",
  options: z.strictObject({
    signals: listOf(port, { atLeast: 1 }).describe("The signals' names, which are also the node's ports."),
    ...waiting,
    timeoutSeconds: timeoutSeconds.default(null),
    onTimeout: z
      .enum(["FAIL", "ROUTE"])
      .default("FAIL")
      .describe("Fail the message, or send it to the port `timedOut`."),
  }),
  ports: (config) => ({
    named: signalNamesIn(config),
    setAside: [config.onTimeout === "ROUTE" && TIMED_OUT_PORT],
  }),
  *check(config) {
    yield* checkTimeLimits(config);
    const seen = new Set<string>();
    for (const each of signalNamesIn(config)) {
      if (seen.has(each)) yield { path: "signals", message: `has ${quote(each)} twice` };
      else if (each === TIMED_OUT_PORT || each === ERROR_PORT)
        yield { path: "signals", message: `cannot have ${quote(each)}, which is the name of another port` };
      seen.add(each);
    }
  },
  timeLimits: () => ({}),
});

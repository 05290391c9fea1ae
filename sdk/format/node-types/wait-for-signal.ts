import { z } from "zod";
import { DEFAULT_PORT } from "../plan.js";
import { common, concurrent, nodeType } from "./node-type.js";
import { listOf, name, seconds } from "./values.js";

export const REJECTED_PORT = "rejected";
export const TIMED_OUT_PORT = "timedOut";

const reaction = z.enum(["FAIL", "CONTINUE", "ROUTE"]).default("FAIL");

export const waitForSignal = nodeType({
  description: "Holds each message until a signal releases or rejects it.",
  options: z.strictObject({
    ...common,
    signal: name.describe("The signal's name."),
    timeoutSeconds: seconds.nullable().default(3600).describe("How long a message waits. Null for no limit."),
    onTimeout: reaction.describe(
      "Fail the message, release it with the decision `timeout`, or send it to the port `timedOut`.",
    ),
    onReject: reaction.describe("Fail the message, drop it, or send it to the port `rejected`."),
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
  }),
  ports: ({ onReject, onTimeout }) => ({
    named: [DEFAULT_PORT],
    setAside: [onReject === "ROUTE" && REJECTED_PORT, onTimeout === "ROUTE" && TIMED_OUT_PORT],
  }),
  timeLimits: () => ({}),
});

import { z } from "zod";
import { count, listOf, milliseconds, millisecondsOrNone } from "./values.js";

const errorNames = listOf(z.string().min(1)).optional();

const retry = z.strictObject({
  maxAttempts: count.default(3).describe("Attempts at each message, the first included."),
  backoffMs: millisecondsOrNone
    .optional()
    .describe("The first delay, 200 by default. It doubles each time, with jitter."),
  maxBackoffMs: millisecondsOrNone
    .optional()
    .describe("The longest delay. By default 1,024 times a backoffMs that is set, and at least 10,000."),
  retryOn: errorNames.describe(
    "Retry only errors that have one of these as their name, code or class, or have a cause that does.",
  ),
  noRetryOn: errorNames.describe("Never retry errors that match in the same way. Wins over retryOn."),
});

const failureBudget = z.strictObject({
  maxFailures: z.int().nonnegative().describe("How many messages may be dropped or routed."),
  windowMs: milliseconds.optional().describe("Count only the failures this recent."),
});

export const engineOptions = z
  .strictObject({
    retry: retry.optional().describe("Try a failed message again. Without it there is one attempt."),
    onError: z
      .enum(["FAIL", "CONTINUE", "ROUTE"])
      .default("FAIL")
      .describe(
        "For a message out of attempts: fail the node, drop the message, or send it to the port `error`.",
      ),
    failureBudget: failureBudget.optional().describe("Fails the node when too many messages fail."),
    trigger: z
      .enum(["ALL_SUCCESS", "ALL_DONE", "ONE_SUCCESS"])
      .default("ALL_SUCCESS")
      .describe("Whether the node fails when any parent fails, never, or when all of them do."),
    elementTimeoutMs: milliseconds.optional().describe("Limit on one attempt, which may then be retried."),
    deadlineMs: milliseconds.optional().describe("Limit on the node from its first activity."),
  })
  .describe("What the engine applies to a node of any type: retries, error handling and time limits.");

export type EnginePolicy = z.output<typeof engineOptions>;

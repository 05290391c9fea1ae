import { z } from "zod";
import { atMostOne, common, nodeType, requires } from "./node-type.js";
import { computedDuration, computedTime } from "./syntax.js";
import { milliseconds } from "./values.js";

const TIMES = ["delayMs", "duration", "until"];

export const delay = nodeType({
  description: "Holds each message for a time, which outlasts a restart.",
  options: z
    .strictObject({
      ...common,
      delayMs: milliseconds.optional().describe("How long to hold a message."),
      duration: computedDuration.optional(),
      until: computedTime.optional(),
      serial: z
        .boolean()
        .default(true)
        .describe(
          "With delayMs: hold one message at a time, which paces them. When off, each is held from its own arrival.",
        ),
    })
    .meta({ anyOf: TIMES.map((option) => ({ required: [option] })) })
    // A message with a time of its own does not wait behind one that is due later.
    .transform((options) => ({ ...options, ordered: options.delayMs !== undefined })),
  *check(config) {
    yield* atMostOne(config, TIMES);
    if (config.duration === undefined && config.until === undefined)
      yield* requires(config, "delayMs", "unless there is a duration or an until");
    else if (config.serial === true) yield { path: "serial", message: "needs delayMs" };
  },
});

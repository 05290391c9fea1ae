import { z } from "zod";
import { common, nodeType } from "./node-type.js";
import { milliseconds } from "./values.js";

export const delay = nodeType({
  description: "Holds each message for a time, which outlasts a restart.",
  options: z.strictObject({
    ...common,
    delayMs: milliseconds.describe("How long to hold a message."),
    serial: z
      .boolean()
      .default(true)
      .describe("Hold one message at a time, which paces them. When off, each is held from its own arrival."),
  }),
});

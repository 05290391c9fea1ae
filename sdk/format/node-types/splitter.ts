import { z } from "zod";
import { DEFAULT_PORT } from "../plan.js";
import { common, evaluationFailure, NO_EFFECT, nodeType, parallel } from "./node-type.js";
import { expression } from "./syntax.js";
import { count, mapOf } from "./values.js";

export const splitter = nodeType({
  description: "Turns a message into one message for each item of a list.",
  options: z.strictObject({
    ...common,
    itemsPath: expression.describe("Returns the list. Any other value counts as one item."),
    headerMapping: mapOf(expression)
      .optional()
      .describe("Metadata for each item: from key to an expression on the message that is split."),
    parallel,
    concurrency: count.default(1024).meta(NO_EFFECT),
    ...evaluationFailure,
  }),
  ports: ({ errorPort }) => ({ named: [DEFAULT_PORT], diverted: [errorPort] }),
});

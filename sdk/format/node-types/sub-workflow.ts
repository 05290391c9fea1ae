import { z } from "zod";
import { common, concurrent, nodeType } from "./node-type.js";
import { checkPlaceholders } from "./placeholders.js";
import { jsonWithoutSecrets } from "./syntax.js";
import { count, id, mapOf, seconds } from "./values.js";

export const subWorkflow = nodeType({
  description: "Runs another workflow for each message, and emits { executionId, results }.",
  options: z.strictObject({
    ...common,
    workflowId: id.describe("The workflow to start, in the same namespace."),
    revision: count.optional().describe("The revision of it to start. Without it, the current one."),
    payload: mapOf(jsonWithoutSecrets)
      .optional()
      .describe("The child's input, with placeholders. Without it the child gets the message's payload."),
    timeoutSeconds: seconds
      .nullable()
      .default(300)
      .describe("How long a child may take before it is cancelled and the message fails. Null for no limit."),
    ...concurrent(1),
    singleResult: z
      .boolean()
      .default(false)
      .describe("Emit the child's only result instead. The message fails unless there is exactly one."),
  }),
  timeLimits: () => ({}),
  check: (config) => checkPlaceholders(config, "payload"),
});

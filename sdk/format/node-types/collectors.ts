import { z } from "zod";
import { common, nodeType } from "./node-type.js";
import { count, id, mapOf, milliseconds } from "./values.js";

export const aggregate = nodeType({
  description: "Collects messages into batches, each emitted as { items, count }.",
  combines: true,
  options: z.strictObject({
    ...common,
    size: count.describe("How many messages fill a batch."),
    timeoutMs: milliseconds.optional().describe("Emit a partial batch this long after its first message."),
  }),
});

export const join = nodeType({
  description:
    "Waits for the message with the same id from each parent, and emits one with a field for each.",
  combines: true,
  options: z.strictObject({
    ...common,
    fields: mapOf(id, { atLeast: 1 })
      .optional()
      .describe(
        "From field name to parent, for every parent. Without it a field has its parent's id as its name.",
      ),
    partial: z
      .boolean()
      .default(false)
      .describe("Go on without the field of a parent that never sent the message, instead of failing."),
  }),
});

export const gather = nodeType({
  description: "Undoes a SPLITTER: emits one list of items for each message that was split.",
  combines: true,
  options: z.strictObject(common),
});

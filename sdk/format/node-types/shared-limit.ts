import { z } from "zod";
import { expression } from "./syntax.js";
import { count, milliseconds, name } from "./values.js";

const most = count.max(2 ** 31 - 1);

const sharedLimit = z
  .strictObject({
    name: name.describe("All the nodes that give this name share the limit, in every workflow."),
    key: expression.optional().describe("Computed from the message. Each value has a limit of its own."),
    rate: z
      .strictObject({
        max: most.describe("How many attempts may begin."),
        perMs: milliseconds.describe("The length of the window."),
      })
      .optional()
      .describe("Limit on the attempts that begin in any window of time."),
    concurrency: most.optional().describe("Limit on the attempts that run at once."),
  })
  .refine(
    ({ rate, concurrency }) => (rate ?? concurrency) !== undefined,
    "needs a rate, a concurrency or both",
  );

export type SharedLimit = z.output<typeof sharedLimit>;

/** The option of the types that have side effects. */
export const limitable = {
  limit: sharedLimit.optional().describe("A limit on attempts that holds across executions and servers."),
};

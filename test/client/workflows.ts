import { type Workflow, workflow } from "millrace";
import { z } from "zod";

export type TypesOf<W extends Workflow> = NonNullable<W["~types"]>;

export const echo = workflow({ id: "echo", input: z.object({ value: z.unknown() }) }, (start) =>
  start.map("value", ({ value }) => value),
);

export const count = workflow({ id: "count", input: z.object({ to: z.int() }) }, (start) =>
  start.split("numbers", ({ to }) => Array.from({ length: to }, (_, index) => index + 1)),
);

/** Asks for each item in turn, and gives who answered. */
export const review = workflow(
  { id: "review", input: z.array(z.string()), signals: { verdict: z.object({ by: z.string() }) } },
  (start) =>
    start
      .split("items", (items) => items)
      .waitForSignal("editor", "verdict")
      .step("note", (item, ctx) => {
        ctx.progress({ item });
        return `${item} by ${ctx.metadata["signal.data"].by}`;
      })
      .gather("notes"),
);

const failed = new Set<string>();

export const failsOnce = workflow({ id: "fails-once" }, (start) =>
  start.step("try", (_, { idempotencyKey }) => {
    if (failed.has(idempotencyKey)) return "second time";
    failed.add(idempotencyKey);
    throw new Error("Not this time");
  }),
);

export const parent = workflow({ id: "parent", namespace: "family" }, (start) =>
  start.map("input", () => ({ value: 1 })).subWorkflow("child", echo),
);

export const workflows = [echo, count, review, failsOnce, parent];

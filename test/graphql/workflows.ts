import { NonRetryableError, workflow } from "millrace";
import { z } from "zod";

export const echo = workflow({ id: "echo" }, (start) => start.step("same", (payload) => payload as never));

export const spread = workflow(
  { id: "spread", input: z.object({ count: z.int(), padding: z.int().default(0) }) },
  (start) =>
    start.split("each", ({ count, padding }) =>
      Array.from({ length: count }, (_, index) => ({ index, text: "x".repeat(padding) })),
    ),
);

export const review = workflow(
  {
    id: "review",
    description: "Wait for a verdict",
    input: z.object({ title: z.string(), pages: z.int().positive().default(1) }),
    signals: { verdict: z.object({ note: z.string() }) },
  },
  (start) =>
    start.waitForSignal("editor", "verdict").map("sign", (draft, { metadata }) => ({
      ...draft,
      by: metadata["signal.by"] ?? null,
      ...metadata["signal.data"],
    })),
);

const tried = new Set<string>();

/** Fails the first time, and succeeds when its node is retried. */
export const flaky = workflow({ id: "flaky" }, (start) =>
  start
    .map("first", () => 1)
    .step("second", (value, { idempotencyKey }) => {
      if (tried.has(idempotencyKey)) return value + 1;
      tried.add(idempotencyKey);
      throw new NonRetryableError("Not this time");
    }),
);

export const family = workflow({ id: "family" }, (start) => start.subWorkflow("child", echo));

export const workflows = [echo, spread, review, flaky, family];

export function passThrough(workflowId: string) {
  return {
    workflowId,
    nodes: [
      { nodeId: "in", type: "API_TRIGGER" },
      { nodeId: "out", type: "RESULT_TERMINAL" },
    ],
    edges: [{ source: "in", target: "out" }],
  };
}

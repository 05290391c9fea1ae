import { merge, workflow } from "millrace";
import { z } from "zod";

const Conversation = z.object({
  request: z.string(),
  transcript: z.array(z.object({ tool: z.string(), outcome: z.string() })),
  answer: z.string().nullable(),
});
type Conversation = z.output<typeof Conversation>;

type Action =
  { action: "lookUpOrder" } | { action: "refund"; cents: number } | { action: "answer"; text: string };

/** One turn. It is a workflow rather than a function so that it can wait, for days if need be, for a person. */
export const supportTurn = workflow(
  {
    id: "support-turn",
    description: "Let the model choose a tool, and ask a person before one that moves money",
    input: Conversation,
    signals: { "tool-approval": null },
  },
  (start) => {
    const { lookUpOrder, refund, answer } = start
      .step("think", (conversation) => model.nextAction(conversation), {
        retry: { maxAttempts: 4 },
        timeout: "2m",
      })
      .switch("tool", "action", ["lookUpOrder", "refund", "answer"]);

    const approval = refund.waitForSignal("approve-refund", "tool-approval", { timeout: "2d" });
    const used = merge(
      lookUpOrder.step("look-up", async ({ action }) => ({
        tool: action,
        outcome: await tools.lookUpOrder(),
      })),
      approval.step("refund", async ({ action, cents }, ctx) => ({
        tool: action,
        outcome: await tools.refund(cents, ctx.idempotencyKey),
      })),
      merge(approval.rejected, approval.timedOut).map("refused", ({ action }) => ({
        tool: action,
        outcome: "not allowed",
      })),
    );

    return merge(
      used.map(
        "remember",
        (entry, { input }): Conversation => ({ ...input, transcript: [...input.transcript, entry] }),
      ),
      answer.map("finish", ({ text }, { input }): Conversation => ({ ...input, answer: text })),
    );
  },
);

export const supportAgent = workflow(
  {
    id: "support-agent",
    description: "Take turns until the model has an answer for the customer",
    input: z.object({ request: z.string().default("My kettle arrived broken") }),
  },
  (start) =>
    start
      .map("open", ({ request }): Conversation => ({ request, transcript: [], answer: null }))
      .loop("turns", supportTurn, { until: ({ answer }) => answer !== null, maxIterations: 10 }),
);

// These stand in for a language model and its tools.

const model = {
  async nextAction({ transcript }: Conversation): Promise<Action> {
    const last = transcript.at(-1);
    if (!last) return { action: "lookUpOrder" };
    if (last.tool === "lookUpOrder") return { action: "refund", cents: 4900 };
    const text =
      last.outcome === "not allowed" ? "A colleague will be in touch." : "Your refund is on its way.";
    return { action: "answer", text };
  },
};

const tools = {
  lookUpOrder: async () => "one kettle, 4900 cents, delivered",
  refund: async (cents: number, _idempotencyKey: string) => `refunded ${cents} cents`,
};

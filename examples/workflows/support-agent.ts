import { setTimeout as sleep } from "node:timers/promises";
import { merge, workflow } from "millrace";
import { z } from "zod";

const Entry = z.object({ from: z.enum(["customer", "agent", "lookUpOrder", "refund"]), text: z.string() });
type Entry = z.output<typeof Entry>;

const Conversation = z.object({ transcript: z.array(Entry), answer: z.string().nullable() });
type Conversation = z.output<typeof Conversation>;

type Action =
  { action: "lookUpOrder" } | { action: "refund"; cents: number } | { action: "answer"; text: string };

/** One turn. It is a workflow rather than a function so that it can wait, for days if need be, for a person. */
export const supportTurn = workflow(
  {
    id: "support-turn",
    description: "Let the model choose a tool, and ask a person before one that moves money",
    input: Conversation,
    signals: { "tool-approval": null, "follow-up": z.object({ text: z.string() }) },
    progress: z.object({ token: z.string() }),
  },
  (start) => {
    const { lookUpOrder, refund, answer } = start
      .step(
        "think",
        ({ transcript }, ctx) =>
          model.nextAction(transcript, (token) => ctx.progress({ token }), ctx.abortSignal),
        { retry: { maxAttempts: 4 }, timeout: "2m" },
      )
      .switch("tool", "action", ["lookUpOrder", "refund", "answer"]);

    const approval = refund.waitForSignal("approve-refund", "tool-approval", { timeout: "2d" });

    return merge(
      lookUpOrder.step(
        "look-up",
        async (): Promise<Entry> => ({ from: "lookUpOrder", text: await tools.lookUpOrder() }),
      ),
      approval.step(
        "refund",
        async ({ cents }, ctx): Promise<Entry> => ({
          from: "refund",
          text: await tools.refund(cents, ctx.idempotencyKey),
        }),
      ),
      merge(approval.rejected, approval.timedOut).map(
        "refused",
        (): Entry => ({ from: "refund", text: "not allowed" }),
      ),
      answer.map("reply", ({ text }): Entry => ({ from: "agent", text })),
    ).takeSignals("remember", "follow-up", (entry, signals, { input }): Conversation => {
      // They are taken at the end of the turn, so one that comes while the model answers leads to another turn.
      const followUps = signals.map(({ data }): Entry => ({ from: "customer", text: data.text }));
      return {
        transcript: [...input.transcript, entry, ...followUps],
        answer: entry.from === "agent" && followUps.length === 0 ? entry.text : null,
      };
    });
  },
);

/** Callers need only this execution's id, for the tokens, approvals and follow-ups of every turn, and to stop it. */
export const supportAgent = workflow(
  {
    id: "support-agent",
    description: "Take turns until the model has an answer for the customer",
    input: z.object({ request: z.string().default("My kettle arrived broken") }),
  },
  (start) =>
    start
      .map(
        "open",
        ({ request }): Conversation => ({ transcript: [{ from: "customer", text: request }], answer: null }),
      )
      .loop("turns", supportTurn, { until: ({ answer }) => answer !== null, maxIterations: 10 }),
);

// These stand in for a language model and its tools.

const model = {
  async nextAction(
    transcript: readonly Entry[],
    onToken: (token: string) => void,
    signal: AbortSignal,
  ): Promise<Action> {
    const [text, action] = decide(transcript);
    for (const token of text.split(/(?= )/)) onToken(await sleep(5, token, { signal }));
    return action ?? { action: "answer", text };
  },
};

function decide(transcript: readonly Entry[]): [text: string, tool?: Action] {
  const said = (who: Entry["from"]): string[] =>
    transcript.filter(({ from }) => from === who).map(({ text }) => text);
  const [refund] = said("refund");
  if (said("lookUpOrder").length === 0) return ["Let me find your order.", { action: "lookUpOrder" }];
  if (refund === undefined) return ["I will ask for a refund.", { action: "refund", cents: 4900 }];
  const outcome = refund === "not allowed" ? "A colleague will be in touch." : "Your refund is on its way.";
  const notes = said("customer").slice(1);
  return [[outcome, ...notes.map((note) => `I have noted: ${note}`)].join(" ")];
}

const tools = {
  lookUpOrder: async () => "one kettle, 4900 cents, delivered",
  refund: async (cents: number, _idempotencyKey: string) => `refunded ${cents} cents`,
};

import { workflow } from "millrace";
import { z } from "zod";

/** An attempt at `speak` reports each token that is pushed here, until "fail" or "end". */
export const script: string[] = [];

export const turn = workflow(
  { id: "turn", signals: { refund: z.unknown() }, progress: z.object({ token: z.string() }) },
  (start) =>
    start
      .step("think", (_, ctx) => ctx.progress({ token: "Hm" }) ?? null)
      .step(
        "speak",
        async (_, ctx) => {
          while (!ctx.abortSignal.aborted) {
            const token = script.shift();
            if (token === "end") break;
            if (token === "fail") throw new Error("The model is overloaded");
            if (token) ctx.progress({ token });
            else await new Promise((resolve) => setTimeout(resolve, 10));
          }
          return null;
        },
        { retry: { maxAttempts: 2, backoff: 1 } },
      )
      .waitForSignal("confirm", "refund"),
);

export const chat = workflow({ id: "chat" }, (start) => start.subWorkflow("turn", turn));

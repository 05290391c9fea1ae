import { workflow } from "millrace";
import { z } from "zod";

export const MARKUP = `<img src=x onerror="document.title='run'"><b>bold<b>`;

export const echo = workflow({ id: "echo" }, (start) => start.map("same", (input) => input));

export const survey = workflow(
  {
    id: "survey",
    input: z.object({
      name: z.string().min(2),
      plan: z.enum(["free", "team"]).default("team"),
      urgent: z.boolean(),
      budget: z.number().optional(),
      address: z.object({ city: z.string().min(1) }),
    }),
  },
  (start) => start.map("same", (input) => input),
);

export const many = workflow({ id: "many", input: z.object({ count: z.int() }) }, (start) =>
  start
    .split("each", ({ count }) => Array.from({ length: count }, (_, index) => index + 1))
    .step(
      "check",
      (item, { attempt }) => {
        if (item === 4321 && attempt === 1) throw new Error("Item 4321 was busy");
        return { item };
      },
      { concurrency: 256, retry: { maxAttempts: 2, backoff: 1 } },
    ),
);

export const triage = workflow(
  { id: "triage", input: z.array(z.string()), signals: { verdict: null } },
  (start) =>
    start
      .split("each", (tickets) => tickets)
      .waitForSignal("review", "verdict", { decisions: ["close", "escalate"], concurrency: 20 })
      .map("note", (ticket, { metadata }) => [ticket, metadata["signal.decision"], metadata["signal.data"]]),
);

/** Has markup, and characters that mean something in an address, wherever a user's text can stand. */
export const marked = workflow(
  {
    id: `50% off? #1 ${MARKUP}`,
    description: MARKUP,
    input: z.object({ [MARKUP]: z.string().describe(MARKUP).default(MARKUP) }),
    signals: { [MARKUP]: null },
  },
  (start) =>
    start.waitForSignal(`ask&${MARKUP}`, MARKUP).step("__proto__", (): null => {
      throw Object.assign(new Error(MARKUP), { name: MARKUP });
    }),
);

export const stuck = (revision: number, work: () => Promise<string>) =>
  workflow({ id: "stuck", revision }, (start) => start.step("work", work));

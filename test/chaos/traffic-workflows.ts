import { workflow } from "millrace";
import { z } from "zod";
import { enter } from "../recovery/support/ledger.js";
import { sideEffect } from "./side-effect.js";

export const RATE = { max: 5, per: 500 };
export const PAGES = 8;
export const TRAFFIC_CONCURRENCY = { "limited-call": 4 };

export const limited = workflow({ id: "limited", input: z.object({ account: z.string() }) }, (start) =>
  start
    .split("pages", ({ account }) => Array.from({ length: PAGES }, (_, page) => ({ account, page })))
    .step(
      "limited-call",
      async ({ page }, ctx) => {
        await sideEffect("limited-call", ctx, 0);
        return page;
      },
      {
        concurrency: TRAFFIC_CONCURRENCY["limited-call"],
        limit: { name: "api", key: ({ account }) => account, rate: RATE, concurrency: 3 },
      },
    )
    .gather("all"),
);

export const debounced = workflow(
  {
    id: "debounced",
    input: z.object({ n: z.number(), edit: z.number() }),
    debounce: { key: ({ n }) => String(n), period: 400, maxWait: 1000 },
  },
  (start) => start.tap("save", ({ n }, ctx) => sideEffect("save", ctx, n)),
);

export const payment = workflow(
  {
    id: "payment",
    input: z.object({ n: z.number() }),
    key: ({ n }) => String(n),
    signals: { amount: z.number() },
  },
  (start) =>
    start.waitForSignal("confirmation", "amount", { keepEarlySignal: null }).step(
      "pay",
      async ({ n }, ctx) => {
        enter("pay", ctx);
        const { inTransaction } = await import("./user-database.js");
        const creditId = await inTransaction(process.env.USER_DATABASE_URL as string, (tx) =>
          ctx.once(tx, "credit", async () => {
            const text = "insert into credits (n, amount) values ($1, $2) returning id";
            return (await tx.query(text, [n, ctx.metadata["signal.data"]])).rows[0].id as string;
          }),
        );
        if (n % 3 === 0 && ctx.attempt === 1) throw new Error("The answer was lost.");
        return creditId;
      },
      { retry: { maxAttempts: 200, backoff: 100, maxBackoff: 1000 } },
    ),
);

import { createHash } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { join, merge, NonRetryableError, type StepContext, workflow } from "millrace";
import { z } from "zod";

const APPROVAL_ABOVE = 1000;

export const order = workflow(
  {
    id: "order",
    description: "Quote, approve, charge and ship one order, and refund it if it cannot be packed",
    input: z.object({
      sku: z
        .string()
        .min(1)
        .describe(
          "Any SKU. FLAKY needs payment retries, DAMAGED is refunded, and OUTAGE fails until ship is retried",
        )
        .meta({ examples: ["LAMP"] }),
      quantity: z
        .int()
        .positive()
        .describe("More than 8 needs approval")
        .meta({ examples: [10] }),
    }),
    signals: { approval: z.object({ by: z.string(), note: z.string().optional() }) },
  },
  (start) => {
    const quote = join("quote", {
      total: start.step("price", ({ quantity }) => catalogue.price(quantity)),
      reservation: start.step("reserve", (_, ctx) => warehouse.reserve(ctx.idempotencyKey)),
    });

    const { large, small } = quote.branch(
      "size",
      { large: ({ total }) => total > APPROVAL_ABOVE },
      { otherwise: "small" },
    );
    const approval = large.waitForSignal("manager", "approval", { timeout: "3d" });
    const declined = merge(approval.rejected, approval.timedOut).step(
      "release",
      async ({ reservation, total }) => {
        await warehouse.release(reservation);
        return { status: "declined" as const, total };
      },
    );

    const packed = merge(
      small.map("no-approver", (quote) => ({ ...quote, approvedBy: null })),
      approval.map("approver", (quote, ctx) => ({ ...quote, approvedBy: ctx.metadata["signal.data"].by })),
    )
      .assign("charge", (_, ctx) => payments.charge(ctx), {
        retry: { maxAttempts: 5, backoff: "200ms" },
        timeout: "30s",
      })
      .tap("pack", (_, ctx) => warehouse.pack(ctx));

    const refunded = packed.errors.step("refund", async ({ chargeId, total }, ctx) => {
      await payments.refund(chargeId);
      return { status: "refunded" as const, total, reason: ctx.metadata["failure.message"] };
    });
    const shipped = packed.step("ship", async ({ total, approvedBy }, ctx) => {
      const tracking = await carrier.book(ctx);
      return { status: "shipped" as const, total, approvedBy, tracking };
    });

    return merge(shipped, refunded, declined);
  },
);

// The rest stands in for a shop's services. Each derives its ids from the idempotency key, as a real one would look
// them up by it, so a repeated call has no second effect.

type OrderContext = StepContext<{ sku: string; quantity: number }>;

const reference = (kind: string, key: string): string =>
  `${kind}-${createHash("sha256").update(key).digest("hex").slice(0, 8)}`;

const catalogue = {
  price: async (quantity: number) => quantity * 120,
};

const warehouse = {
  reserve: async (key: string) => reference("reservation", key),
  release: async (_reservation: string) => {},
  async pack(ctx: OrderContext) {
    if (ctx.input.sku === "DAMAGED") throw new NonRetryableError("The last of the stock is damaged");
    for (const percent of [25, 50, 75, 100]) {
      await pause(100, undefined, { signal: ctx.abortSignal });
      ctx.progress({ stage: "packing", percent });
    }
  },
};

const payments = {
  async charge({ input, attempt, idempotencyKey }: OrderContext) {
    if (input.sku === "FLAKY" && attempt < 3) throw new Error("The payment provider timed out");
    return { chargeId: reference("charge", idempotencyKey) };
  },
  refund: async (_chargeId: string) => {},
};

const refusedBookings = new Set<string>();

const carrier = {
  async book({ input, idempotencyKey }: OrderContext) {
    // A retry of the node brings the same key, and finds the carrier back up.
    if (input.sku === "OUTAGE" && !refusedBookings.delete(idempotencyKey)) {
      refusedBookings.add(idempotencyKey);
      throw new Error("The carrier is not answering");
    }
    return reference("parcel", idempotencyKey);
  },
};

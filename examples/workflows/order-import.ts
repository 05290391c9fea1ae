import { merge, workflow } from "millrace";
import { z } from "zod";

const Order = z.object({
  id: z.string(),
  country: z.string().length(2),
  status: z.enum(["paid", "cancelled"]).default("paid"),
  lines: z.array(
    z.object({ sku: z.string(), quantity: z.int().positive(), unitCents: z.int().nonnegative() }),
  ),
});
type Order = z.output<typeof Order>;

const HOME = "DE";
const VAT_PERCENT: Record<string, number> = { DE: 19, FR: 20, NL: 21 };
const REVIEW_ABOVE_CENTS = 100_000;
const BATCH = { size: 500 };

export const orderImport = workflow(
  {
    id: "order-import",
    description: "Price a day's orders, route each to a queue, and hand the queues over in batches",
    input: z.object({
      orders: z.array(Order).optional().describe("The orders to import"),
      count: z.int().min(0).max(100_000).default(3000).describe("Without orders: how many to make up"),
    }),
  },
  (start) => {
    const { review, domestic, abroad } = start
      .split("orders", ({ orders, count }) => orders ?? sampleOrders(count))
      .filter("payable", (order) => order.status === "paid" && order.lines.length > 0)
      .step("price", (order) => ({ id: order.id, country: order.country, totalCents: grossCents(order) }), {
        concurrency: 64,
      })
      .branch(
        "route",
        {
          review: (order) => order.totalCents > REVIEW_ABOVE_CENTS,
          domestic: (order) => order.country === HOME,
        },
        { otherwise: "abroad" },
      );

    return merge(
      review.aggregate("review-batch", BATCH).step("to-review", ({ items }) => handOver("review", items)),
      domestic
        .aggregate("domestic-batch", BATCH)
        .step("to-warehouse", ({ items }) => handOver("warehouse", items)),
      abroad.aggregate("abroad-batch", BATCH).step("to-export", ({ items }) => handOver("export", items)),
    );
  },
);

function grossCents({ country, lines }: Order): number {
  const net = lines.reduce((sum, line) => sum + line.quantity * line.unitCents, 0);
  return Math.round((net * (100 + (VAT_PERCENT[country] ?? 0))) / 100);
}

/** Stands in for one bulk call to the queue's owner. */
async function handOver(queue: string, orders: readonly { totalCents: number }[]) {
  return {
    queue,
    orders: orders.length,
    totalCents: orders.reduce((sum, order) => sum + order.totalCents, 0),
  };
}

function sampleOrders(count: number): Order[] {
  const countries = ["DE", "FR", "DE", "US", "DE", "NL", "CH"];
  return Array.from({ length: count }, (_, index) => ({
    id: `order-${index + 1}`,
    country: countries[index % countries.length] ?? HOME,
    status: index % 20 === 19 ? "cancelled" : "paid",
    lines: [{ sku: `A${index % 50}`, quantity: 1 + (index % 9), unitCents: 500 + ((index * 7919) % 12_000) }],
  }));
}

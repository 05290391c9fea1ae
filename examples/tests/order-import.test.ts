import { readFileSync } from "node:fs";
import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { orderImport } from "../workflows/order-import.js";

const engine = await createTestEngine({ workflows: [orderImport] });
afterAll(() => engine.close());

test("payable orders are priced with VAT and routed to their queues", async () => {
  const input = JSON.parse(readFileSync(new URL("../inputs/orders.json", import.meta.url), "utf8"));
  const batches = await (await engine.start(orderImport, input)).results();

  expect(batches.toSorted((a, b) => a.queue.localeCompare(b.queue))).toEqual([
    { queue: "export", orders: 1, totalCents: 3000 },
    { queue: "review", orders: 1, totalCents: 120_000 },
    { queue: "warehouse", orders: 1, totalCents: 11_900 },
  ]);
});

test("of 3,000 orders, all but the 150 cancelled ones are handed over, at most 500 at a time", async () => {
  const sizes = (await (await engine.start(orderImport, {})).results()).map(({ orders }) => orders);

  expect(sizes.reduce((sum, size) => sum + size)).toBe(2850);
  expect(Math.max(...sizes)).toBe(500);
});

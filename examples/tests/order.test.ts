import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { order } from "../workflows/order.js";

const engine = await createTestEngine({ workflows: [order] });
afterAll(() => engine.close());

test("a small order ships without approval, and reports its packing", async () => {
  const run = await engine.start(order, { sku: "A1", quantity: 3 });
  const progress = [];
  for await (const event of run.events()) if (event.type === "ProgressReported") progress.push(event.data);

  expect(await run.result()).toMatchObject({ status: "shipped", total: 360, approvedBy: null });
  expect(progress.at(-1)).toEqual({ stage: "packing", percent: 100 });
});

test("a large order waits for a manager", async () => {
  const run = await engine.start(order, { sku: "A1", quantity: 20 });
  await engine.advance("2d");
  expect(await run.waits()).toMatchObject([{ nodeId: "manager", name: "approval" }]);

  await run.signal("approval", { data: { by: "Kim" } });
  expect(await run.result()).toMatchObject({ status: "shipped", approvedBy: "Kim" });
});

test("a large order is declined when it is rejected, or when nobody answers for three days", async () => {
  const rejected = await engine.start(order, { sku: "A1", quantity: 20 });
  const forgotten = await engine.start(order, { sku: "A1", quantity: 20 });
  await rejected.signal("approval", { decision: "reject", data: { by: "Kim" } });
  await engine.advance("3d");

  expect(await rejected.result()).toEqual({ status: "declined", total: 2400 });
  expect(await forgotten.result()).toEqual({ status: "declined", total: 2400 });
});

test("a payment that times out is tried again", async () => {
  const run = await engine.start(order, { sku: "FLAKY", quantity: 1 });
  await engine.advance("1m");

  expect(await run.result()).toMatchObject({ status: "shipped" });
  const { edges } = await run.history({ nodeId: "charge" });
  expect(edges.filter(({ node }) => node.type === "AttemptFailed")).toHaveLength(2);
});

test("an order that cannot be packed is refunded", async () => {
  const run = await engine.start(order, { sku: "DAMAGED", quantity: 1 });
  expect(await run.result()).toEqual({
    status: "refunded",
    total: 120,
    reason: "The last of the stock is damaged",
  });
});

test("after a carrier outage, retrying the node ships the order without charging again", async () => {
  const run = await engine.start(order, { sku: "OUTAGE", quantity: 1 });
  expect(await run.awaitEnd()).toMatchObject({ status: "FAILURE", error: { nodeId: "ship" } });

  const retried = await run.retryNode("ship");
  expect(await retried.result()).toMatchObject({ status: "shipped" });
  expect(await retried.nodes()).toContainEqual(expect.objectContaining({ nodeId: "charge", replayed: true }));
});

import { createTestEngine } from "millrace/testing";
import { afterAll, beforeEach, expect, test } from "vitest";
import { charges, notices, reservations, trip } from "../workflows/trip.js";

const engine = await createTestEngine({ workflows: [trip] });
afterAll(() => engine.close());
beforeEach(() => {
  reservations.clear();
  charges.clear();
});

test("a webhook that comes before the start, and again after it, pays for the trip once", async () => {
  const webhook = () =>
    engine.byKey(trip, "A-1").signal("paid", { idempotencyKey: "event-1", keepFor: "1h" });
  await webhook();
  const run = await engine.start(trip, { orderNo: "A-1" });
  await webhook();

  expect(await run.result()).toEqual(["flight in Lisbon", "hotel in Lisbon", "car in Lisbon"]);
  expect(await webhook()).toMatchObject({ executionId: run.id });
  expect([...charges.values()]).toEqual([60_000]);
});

test("a reservation that fails releases the other two", async () => {
  const run = await engine.start(trip, { orderNo: "A-2", city: "Venice" });

  expect(await run.awaitEnd()).toMatchObject({ status: "FAILURE", undo: { status: "DONE" } });
  expect([reservations.size, charges.size]).toEqual([0, 0]);
});

test("a cancel after the charge refunds it, and frees the order number", async () => {
  await engine.start(trip, { orderNo: "A-3" });
  await engine.settle();
  expect([reservations.size, charges.size]).toEqual([3, 1]);
  await expect(engine.start(trip, { orderNo: "A-3" })).rejects.toMatchObject({ code: "ALREADY_RUNNING" });

  await engine.byKey(trip, "A-3").cancel();
  await engine.settle();

  expect([reservations.size, charges.size]).toEqual([0, 0]);
  expect(notices).toContain("A-3: CANCELLED");
  await engine.start(trip, { orderNo: "A-3", city: "Venice" });
  await engine.settle();
});

test("a payment that is never confirmed is refunded after an hour", async () => {
  const run = await engine.start(trip, { orderNo: "A-4" });
  await engine.advance("1h");

  expect((await run.awaitEnd()).undo).toEqual({ status: "DONE", total: 4, done: 4, failed: 0 });
  expect([reservations.size, charges.size]).toEqual([0, 0]);
});

import { createTestEngine } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { outbox, subscription } from "../workflows/subscription.js";

test("a subscription bills at the end of each month, on its present plan, until it is cancelled", async () => {
  const engine = await createTestEngine({ workflows: [subscription], now: new Date("2027-01-17T09:00:00Z") });
  onTestFinished(() => engine.close());
  const run = await engine.start(subscription, { customerId: "c-1", firstBillAt: "2027-01-31T09:00:00Z" });
  const customer = engine.byKey(subscription, "c-1");

  await engine.advance("50d");
  await customer.signal("upgraded", { data: { plan: "pro" } });
  await engine.advance("30d");
  await customer.signal("cancelled");
  await engine.advance("1y");

  expect(outbox).toEqual([
    "2027-01-28 c-1: reminder for 900",
    "2027-01-31 c-1: bill for 900",
    "2027-02-25 c-1: reminder for 900",
    "2027-02-28 c-1: bill for 900",
    "2027-03-28 c-1: reminder for 2900",
    "2027-03-31 c-1: bill for 2900",
  ]);
  expect(await run.result()).toEqual({ billsSent: 3 });
});
